"""Follow Python code without running it, with values that are partly known."""
