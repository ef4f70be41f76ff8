"""Observe calls, and replay them under script and export."""
