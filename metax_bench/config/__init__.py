"""Settings, options and the files that users bring."""
