"""Making a plan's calls: how many at once, when, and when to stop."""
