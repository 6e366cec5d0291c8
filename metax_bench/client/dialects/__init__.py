"""One file for each API that a server may speak."""
