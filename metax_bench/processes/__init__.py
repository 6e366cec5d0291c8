"""Starting a program that must not outlive us."""

from metax_bench.processes.child import Child

__all__ = ["Child"]
