from .suite import Tpcc as Tpcc
