- id: nncheck
  name: nncheck
  description: Find wrong annotations, TorchScript failures and in-place bugs in PyTorch modules.
  entry: nncheck check --force-exclude
  language: python
  files: (?i)\.(py|ipynb)$
  require_serial: true
