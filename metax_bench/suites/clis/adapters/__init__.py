"""One file for each CLI."""
