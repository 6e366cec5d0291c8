"""A server on loopback that holds the real key, and makes each request of a program as a logged call."""
