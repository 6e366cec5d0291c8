"""Checks of things other than a run: this machine, a plug-in, a result file, and our own clock."""
