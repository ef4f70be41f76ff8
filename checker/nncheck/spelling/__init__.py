"""Write types as a file would: for fixes and for `annotate`."""
