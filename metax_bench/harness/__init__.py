"""Running a benchmark's own harness, and keeping what it says as evidence. docs/plugins.md describes it."""
