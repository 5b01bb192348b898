---
galaxy_info:
  role_name: maintenance  # For ansible-lint, which allows no underscore at the start of a private role.
  author: The gpufleet.nvidia maintainers
  description: Take a node out of service and back (private)
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
