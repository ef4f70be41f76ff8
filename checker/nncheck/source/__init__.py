"""Read, lower, locate and edit Python source."""
