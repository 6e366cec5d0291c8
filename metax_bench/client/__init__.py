"""One logged, pinned call. `chat.py` is the way in; docs/architecture.md follows a call through the rest."""
