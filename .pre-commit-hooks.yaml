- id: nncheck
  name: nncheck
  description: Find wrong annotations, TorchScript failures and in-place bugs in PyTorch modules.
  entry: nncheck check
  language: python
  types: [python]
  require_serial: true
