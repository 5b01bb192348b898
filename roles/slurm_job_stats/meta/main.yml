---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Record the energy, throttling and faults of each Slurm job's GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
