from .suite import Latency as Latency
