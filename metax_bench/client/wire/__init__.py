"""Sockets, TLS and time stamps."""
