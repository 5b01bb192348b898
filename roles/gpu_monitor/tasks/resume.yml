---
- name: Let the recorder attach again
  gpufleet.nvidia._monitor:
    state: resumed
