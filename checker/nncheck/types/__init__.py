"""The one type model."""
