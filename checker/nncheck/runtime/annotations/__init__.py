"""Read annotations from loaded code, and turn them into types."""
