---
scenario:
  name: gpu_operator
