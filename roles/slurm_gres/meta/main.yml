---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Add a node's GPUs to the site's own Slurm
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
