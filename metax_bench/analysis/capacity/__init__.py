"""From the calls of a capacity run to its throughput, limits and knee."""
