---
- name: Have the recorder let go of the GPUs
  gpufleet.nvidia._monitor:
    state: paused
