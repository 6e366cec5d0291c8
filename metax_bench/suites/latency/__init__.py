"""How long until the first token, and how fast after it."""
