---
- name: Make a simulated fleet
  hosts: localhost
  become: false
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true  # So that nothing is written to the home folder, which an account may lack.
    _demo_hosts: ["train1=h100,h100", "train2=h100,h100", "train3=h100,h100"]
  tasks:
    - name: Refuse what would lead the demo to real GPUs
      ansible.builtin.assert:
        that:
          - gpufleet_hosts is undefined and gpu_config_persist is undefined and gpu_config_library_path is undefined
          - not ansible_check_mode
        fail_msg: >-
          The demo makes its own hosts. Run it without check mode, an inventory, gpufleet_hosts or gpu_config variables.
        quiet: true

    - name: Make a scratch folder
      ansible.builtin.tempfile:
        state: directory
        prefix: gpufleet-demo-
        path: "{{ gpufleet_demo_dir | default(omit, true) }}"
      register: _demo_scratch

    - name: Make the hosts
      ansible.builtin.command:
        argv: "{{ [ansible_playbook_python, '-B', '-m', 'gpusim', 'fleet', _demo_scratch.path] + _demo_hosts }}"
        chdir: "{{ playbook_dir }}/../../roles/simulator/files"
      register: _demo_fleet
      changed_when: true

    - name: Add the hosts
      ansible.builtin.add_host:
        name: "{{ item.key }}"
        groups: gpufleet_demo
        ansible_connection: local
        ansible_become: false
        ansible_pipelining: true
        ansible_python_interpreter: "{{ item.value.ansible_python_interpreter }}"
        ansible_remote_tmp: "{{ item.value.ansible_remote_tmp }}"
        simulator_uuids: "{{ item.value.simulator_uuids }}"
        simulator_cuda: "{{ item.value.simulator_cuda }}"
        gpu_config_persist: false
        gpufleet_report_dir: "{{ _demo_scratch.path }}"
      loop: "{{ (_demo_fleet.stdout | from_json).gpu.hosts | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

- name: Set the GPUs as an admin might have left them
  hosts: gpufleet_demo
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Read the GPUs
      gpufleet.nvidia.gpu_facts:

    - name: Make sure that they are the simulated ones
      ansible.builtin.assert:
        that: ansible_facts.gpufleet.gpus | map(attribute='uuid') | list == simulator_uuids
        fail_msg: This host does not show the simulated GPUs, so the demo stops. Is ansible_python_interpreter overridden?
        quiet: true

    - name: Set them
      gpufleet.nvidia.gpu_config:
        persistence_mode: true
        power_limit: "{{ 400 if inventory_hostname == 'train3' else 600 }}"
        accounting: "{{ inventory_hostname != 'train2' }}"
