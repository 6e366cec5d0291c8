"""Pure, offline functions from a run's files to its numbers."""
