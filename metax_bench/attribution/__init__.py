"""Who answered: the probes, and what they establish."""
