"""Runs in a browser. The same pages are served on loopback, or exported as a static site."""
