# An example for --assert. Times are in milliseconds, and shares run from 0 to 1.
latency.success_rate: {min: 0.99}
latency.ttft_ms.p95: {max: 2000}
latency.tpot_ms.p50: {max: 50}
