---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Install and configure the NVIDIA GPU Operator on Kubernetes or OpenShift
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
dependencies: []
