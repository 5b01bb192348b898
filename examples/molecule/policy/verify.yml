---
- name: See that the policy means what you think
  hosts: gpu
  gather_facts: false
  vars:
    # Edit this: the watts that you expect of each GPU.
    expected_watts:
      node: [350, 350]
      workstation: [315]
  tasks:
    - name: Read the GPUs
      gpufleet.nvidia.gpu_facts:

    - name: Check the power limits
      ansible.builtin.assert:
        that: watts == expected_watts[inventory_hostname]
        fail_msg: The limits are {{ watts }} W, not {{ expected_watts[inventory_hostname] }} W.
      vars:
        watts: "{{ ansible_facts.gpufleet.gpus | map(attribute='settings.power_limit') | list }}"

- name: See that an audit finds nothing
  ansible.builtin.import_playbook: gpufleet.nvidia.audit
  vars:
    gpufleet_audit_strict: true
    gpufleet_report_dir: "{{ inventory_dir }}/report"
