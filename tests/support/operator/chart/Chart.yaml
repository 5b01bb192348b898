---
apiVersion: v2
name: gpu-operator
description: A stand-in for NVIDIA's chart. Like that one it has no schema, and ignores a key that it does not know.
version: v0.0.0
appVersion: v0.0.0
dependencies:
  - name: node-feature-discovery
    version: 0.1.0
    condition: nfd.enabled
