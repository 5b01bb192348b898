---
- name: Apply a policy that has clocks of its own
  hosts: node1
  become: true
  gather_facts: false
  tasks:
    - name: Set and restrict the clocks
      gpufleet.nvidia.gpu_config: "{{ gpu_config_policy }}"

- name: Audit it
  ansible.builtin.import_playbook: gpufleet.nvidia.audit
