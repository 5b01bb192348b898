---
settings:
  values:
    operator:
      defaultRuntime: containerd
    cdi:
      default: true
