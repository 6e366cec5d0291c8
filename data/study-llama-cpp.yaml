# The study in reports/example. Start each server like this, with its own weights and port:
#   llama-server -m smollm2-Q8_0.gguf --alias SmolLM2-135M --port 8001 -t 1 -np 8 -c 8192
# The conda-forge build of llama.cpp was used, which is slow with 4-bit weights, above all on very short prompts.
# The price is nominal (XTS is the currency code for tests), and the answers in capitals.csv are model-labelled.
title: "SmolLM2-135M on llama.cpp, on CPUs and not on MetaX: 8-bit or 4-bit weights?"
targets:
  8-bit:
    endpoint: http://127.0.0.1:8001/v1
    hardware: {card: One CPU thread, cards: 1, price_per_hour: 1, currency: XTS, engine: llama.cpp, quantisation: Q8_0}
  4-bit:
    endpoint: http://127.0.0.1:8002/v1
    hardware: {card: One CPU thread, cards: 1, price_per_hour: 1, currency: XTS, engine: llama.cpp, quantisation: Q4_K_M}
need: {users: 20}
runs:
  - suite: capacity
    shapes: [48/12, 128/12]
    concurrency: [1, 2, 3, 4]
    runs: 12
    text: en
    ignore_eos: true
    limit: [total_ms.p95=1400]
  - {suite: custom, name: capitals, data: capitals.csv, max_tokens: 32, concurrency: 1}
