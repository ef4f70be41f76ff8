"""Code that compiles, and then does something else than in Python: one file for each kind."""
