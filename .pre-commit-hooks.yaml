- id: nncheck
  name: nncheck
  description: Find wrong sizes, false annotations and other mistakes in PyTorch models.
  entry: nncheck check --force-exclude
  language: python
  files: (?i)\.(py|ipynb)$
  require_serial: true
