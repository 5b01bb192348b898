---
settings:
  mig_strategy: mixed
  sharing_profiles:
    four:
      time_slicing: 4
  nodes:
    n1:
      mig:
        3g.40gb: 2
      sharing: four
node:
  labels:
    nvidia.com/gpu.present: 'true'
    nvidia.com/mig.config.state: success
    nvidia.com/gpu.count: '1'
  allocatable:
    nvidia.com/mig-3g.40gb: '2'
