from .evaluate import latency_doubts as latency_doubts
from .suite import Latency as Latency
