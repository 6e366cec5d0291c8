# An example for metax-bench study. It runs on the simulator, and its cards and prices are made up.
# For real servers, write endpoint: http://node1:8000/v1, and whatever else a target file holds.
title: Two simulated servers for 100 users
targets:
  small:
    endpoint: sim
    model: sim-fast
    hardware: {card: Simulated card, cards: 2, price_per_hour: 8, currency: XTS}
  large:
    endpoint: sim
    model: sim-large
    hardware: {card: Simulated card, cards: 4, price_per_hour: 28, currency: XTS}
baseline: large
need: {users: 100}
runs:
  - suite: capacity
    shapes: [64/16, 256/16]
    concurrency: [4, 16, 32, 64]
    limit: [ttft_ms.p95=500, tpot_ms.p95=8]
  - {suite: gsm8k, limit: 20}
