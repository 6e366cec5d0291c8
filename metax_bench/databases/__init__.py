"""What the suites that write to a database share: its address, the guard on its data, the repeats and their report."""
