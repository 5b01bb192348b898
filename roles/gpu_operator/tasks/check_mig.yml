---
- name: Refuse a MIG policy where the GPU Operator manages MIG
  gpufleet.nvidia._gpu_operator:
    step: check_mig
    settings: "{{ _gpu_operator_node_settings }}"
