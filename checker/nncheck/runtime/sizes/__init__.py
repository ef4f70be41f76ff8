"""Explain a size error after it has happened. Nothing here runs in a healthy program."""
