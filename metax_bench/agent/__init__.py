"""MetaX Copilot: a ReAct agent that helps to choose and measure models."""
