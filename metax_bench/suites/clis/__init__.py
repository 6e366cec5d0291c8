"""What a coding CLI costs over the direct API."""
