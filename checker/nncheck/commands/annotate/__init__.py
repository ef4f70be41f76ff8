"""`nncheck annotate`: write true types into the source, and keep only edits that do no harm."""
