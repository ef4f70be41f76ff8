"""Arguments and settings."""
