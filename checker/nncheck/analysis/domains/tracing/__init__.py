"""What depends on the values of tensors and on their sizes, as export and compile trace a call."""
