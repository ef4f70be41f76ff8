"""What can be told of a function without following it, and how arguments meet parameters."""
