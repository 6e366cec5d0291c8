"""Generated text whose length in a server's tokens is known, for the suites that need some."""
