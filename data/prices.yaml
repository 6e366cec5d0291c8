# Prices by service (the target's host), then by model. A model that is not here has an unknown price.
# Give either per_call, or input and output a million tokens (and, if they differ, cache_read and cache_write).
ai.gitee.com:
  # Gitee.AI bills this model by the call unless the token is switched to tokens; then give input 1 and output 4.
  Qwen3-Coder-30B-A3B-Instruct:
    currency: CNY
    per_call: 0.02
    date: 2026-11-07
    source: Gitee.AI's catalogue, as recorded by a third party
  # The catalogue does not put this one on MetaX.
  DeepSeek-V4-Pro:
    currency: CNY
    input: 12
    output: 24
    cache_read: 1
    cache_write: 12
    date: 2026-11-07
    source: Gitee.AI's catalogue, as recorded by a third party

# XTS is the currency code reserved for testing.
sim:
  sim-fast:
    currency: XTS
    input: 1
    output: 4
    cache_read: 0.1
    cache_write: 1.25
    date: 2027-01-02
    source: Made up
  sim-large:
    currency: XTS
    per_call: 0.02
    date: 2027-01-02
    source: Made up
  sim-reasoning:
    currency: XTS
    input: 4
    output: 16
    date: 2027-01-02
    source: Made up
