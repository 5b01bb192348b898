---
# Only the gpu_operator role needs this: ansible-galaxy collection install -r meta/collection-requirements.yml
# AWX installs a requirements.yml in the root at each sync, and launches nothing if Galaxy cannot be reached.
collections:
  - name: kubernetes.core
    version: ">=6.6.0"
