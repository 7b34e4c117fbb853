"""From PyTorch's FX graphs to formula specs, for `from_torch` and the `torch.compile` backend."""
