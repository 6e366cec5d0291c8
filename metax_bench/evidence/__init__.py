"""The files that measuring writes and analysis reads. docs/evidence.md specifies them."""
