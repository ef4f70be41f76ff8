"""The methods of `Tensor`, as functions by topic. Each reads its arguments and calls operations."""
