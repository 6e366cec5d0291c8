"""From the trials of a race between coding CLIs to its times, tokens and scores."""
