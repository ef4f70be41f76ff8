"""The axes and dtypes that hold for every instance of a module, and every call of a function."""
