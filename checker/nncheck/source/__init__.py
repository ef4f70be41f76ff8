"""Read, lower, locate and edit source files. The only package that knows libcst."""
