"""What `torch.export` and `torch.compile` make of each construct. Tests hold each row to torch."""
