---
- name: Repair an edit by hand
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Check the install, edit the ClusterPolicy and start a job
      ansible.builtin.import_tasks: tasks/look.yml
      vars: {expected: installed}

    - name: Run the role
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_operator

    - name: Check what it says
      ansible.builtin.assert:
        that: >-
          gpu_operator_result.resources
          == {'nvidia.com/gpu.shared': 4, 'nvidia.com/mig-3g.40gb': 2, 'nvidia.com/mig-2g.20gb': 4}

    - name: Check the repair
      ansible.builtin.import_tasks: tasks/look.yml
      vars: {expected: repaired}

- name: Change a node's GPUs under the operator
  hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - name: Try a MIG policy
      block:
        - name: Run gpu_config with mig
          ansible.builtin.include_role:
            name: gpufleet.nvidia.gpu_config
          vars:
            gpu_config_policy: {mig: {7g.80gb: 1}}
            gpu_config_drain: null
      rescue:
        - name: Keep the reason
          ansible.builtin.set_fact:
            refusal: "{{ ansible_failed_result.msg }}"

    - name: Turn ECC off, which needs a drain and a reboot
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_config
      vars:
        gpu_config_policy: {ecc: false}
        gpu_config_persist: false
        gpu_config_before_disruption: "{{ playbook_dir }}/tasks/look.yml"
        expected: drained

    - name: Read the GPUs
      gpufleet.nvidia.gpu_facts:
        library_path: /run/nvidia/driver

    - name: Check the node
      ansible.builtin.assert:
        that:
          - "'The GPU Operator manages MIG on node node1' in refusal"
          - gpu_config_result.rebooted
          - ansible_facts.gpufleet.gpus[0].settings.ecc is false
          - ansible_facts.gpufleet.gpus[0].settings.mig is false

    - name: Check that it is back in service
      ansible.builtin.import_tasks: tasks/look.yml
      vars: {expected: resumed}

- name: Remove the operator
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the role
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_operator
      vars:
        gpu_operator_state: absent

    - name: Check the removal
      ansible.builtin.import_tasks: tasks/look.yml
      vars: {expected: removed}
