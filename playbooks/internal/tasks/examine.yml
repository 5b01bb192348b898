---
- name: Examine the GPUs
  gpufleet.nvidia._examine:
    playbook: site
  register: _gpufleet_examination
