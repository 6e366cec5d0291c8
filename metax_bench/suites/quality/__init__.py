"""Scored benchmarks: one file each, with its grader, and what they share."""
