"""Forks in which the user's code can run again without a trace."""
