"""nncheck in a running IPython: `%load_ext nncheck`, and the places in its cells."""
