---
namespace: gpufleet
name: nvidia
version: 1.0.0
readme: README.md
authors:
  - The gpufleet.nvidia maintainers
description: Set, keep and audit NVIDIA GPU settings across a fleet, with roles for Slurm, genv and the GPU Operator
license:
  - GPL-3.0-or-later
tags: [nvidia, gpu, linux, infrastructure, monitoring, slurm, kubernetes]
# Galaxy demands a repository. Whoever publishes the collection puts theirs here.
repository: https://example.org/gpufleet/nvidia
# None, so that an install works offline. The Kubernetes parts need requirements.yml.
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
  - extensions/molecule
  - gpufleet-report
  - importer_result.json
  - playbooks/collections
  - playbooks/gpufleet-report
  - pyproject.toml
  - tests
  - tools
