---
settings:
  values:
    sandboxWorkloads:
      enabled: true
      defaultWorkload: vm-passthrough
node:
  labels:
    nvidia.com/gpu.present: 'true'
  allocatable:
    nvidia.com/GA102GL_A10: '2'
