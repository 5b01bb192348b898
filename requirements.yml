---
# Only the gpu_operator role needs this: ansible-galaxy collection install -r requirements.yml
collections:
  - name: kubernetes.core
    version: ">=6.6.0"
