"""An OpenAI-compatible endpoint with made-up models and known timings."""
