---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Take a node from a GPU fault back into service
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
