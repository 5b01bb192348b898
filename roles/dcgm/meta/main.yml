---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Install and start DCGM and DCGM Exporter on hosts without Kubernetes
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: EL
      versions: ["8", "9"]
dependencies: []
