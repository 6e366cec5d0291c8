"""The built-in suites. Each is a plug-in, found by its entry point."""
