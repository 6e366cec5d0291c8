"""What is asked around a run, besides its calls, to learn who answered. No probe ever stops a run."""
