"""SWE-bench: mini-swe-agent makes the patches through our recorder, and the `swebench` package grades them."""
