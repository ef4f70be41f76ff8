"""What the source says, across files."""
