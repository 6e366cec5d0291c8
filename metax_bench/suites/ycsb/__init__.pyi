from .suite import Ycsb as Ycsb
