---
galaxy_info:
  author: The gpufleet.nvidia maintainers
  description: Install genv for all users of a shared GPU machine
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
