"""What builtins, containers and torch give in Python, in tables by dotted name."""
