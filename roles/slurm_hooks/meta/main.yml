---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Put the scripts that Slurm's Prolog and Epilog name on every node
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
