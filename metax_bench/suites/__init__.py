"""The built-in suites, a folder each. They are plug-ins, found by their entry points."""

DEFAULT_SUITE = "latency"  # of the bare command, the assistants' benchmark tool and bare logs
