---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Give a test machine simulated NVIDIA GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
