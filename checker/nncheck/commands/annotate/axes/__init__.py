"""`annotate --shapes`: give the tensors in annotations their dtypes and axes."""
