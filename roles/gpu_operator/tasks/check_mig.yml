---
- name: Refuse a MIG policy where the GPU Operator manages MIG
  gpufleet.nvidia._gpu_operator:
    operation: check_mig
