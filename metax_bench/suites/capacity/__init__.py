"""How much load a server takes within its SLOs."""
