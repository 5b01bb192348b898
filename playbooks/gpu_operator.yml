---
# It acts on a cluster, not on hosts: give the variables with --extra-vars, or in group_vars/all.
- name: Set up the GPU Operator
  hosts: localhost
  gather_facts: false
  roles:
    - gpufleet.nvidia.gpu_operator
  tasks:
    - name: Publish the summary
      ansible.builtin.set_stats:
        aggregate: true
        data:
          gpufleet_gpu_operator: "{{ {inventory_hostname: gpu_operator_result} }}"
