"""The one interpreter of Python. It follows code with values that are partly known."""
