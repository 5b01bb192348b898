---
namespace: gpufleet
name: nvidia
version: 1.1.0
readme: README.md
authors:
  - The gpufleet.nvidia maintainers
description: Set, check and repair the NVIDIA GPUs of a fleet, with roles for Slurm, genv and the GPU Operator
license:
  - GPL-3.0-or-later
tags: [nvidia, gpu, linux, infrastructure, monitoring, slurm, kubernetes]
# Galaxy refuses a blank. Whoever publishes the collection puts its address here.
repository: none
# None, so that an install works offline. The Kubernetes parts need meta/collection-requirements.yml.
dependencies: {}
build_ignore:
  - .*
  - "*/.*"
  - "*.orig"
  - "*.rej"
  - "*~"
  - "*/__pycache__"
  - Makefile
  - dist
  - extensions
  - gpufleet-report
  - importer_result.json
  - playbooks/collections
  - playbooks/gpufleet-report
  - pyproject.toml
  - tests
  - tools
