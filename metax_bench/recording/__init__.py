"""Runs whose calls are chosen by a program or a conversation, and not by a suite."""
