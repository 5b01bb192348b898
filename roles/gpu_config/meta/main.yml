---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Set NVIDIA GPUs to a policy and keep them so
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
