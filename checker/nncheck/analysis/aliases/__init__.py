"""Which values of a function share memory, and which are written. See docs/aliases.md."""
