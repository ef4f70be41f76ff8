"""The types of parameters and results, for a whole library at once."""
