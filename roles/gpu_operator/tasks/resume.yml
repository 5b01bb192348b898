---
- name: Uncordon the node, if we cordoned it
  gpufleet.nvidia._gpu_operator:
    step: resume
    settings: "{{ _gpu_operator_node_settings }}"
    plan: "{{ gpu_config_plan | default({}) }}"
