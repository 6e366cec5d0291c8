"""Targets that we start, wait for and always stop: a command here, over SSH or in a container, or `up` and `down`."""
