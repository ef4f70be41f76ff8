"""`nncheck annotate --static`: write the types that the source alone shows."""
