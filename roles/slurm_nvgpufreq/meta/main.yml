---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Let Slurm jobs choose their GPU clocks
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
