---
- name: Make a simulated fleet
  hosts: localhost
  become: false
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true  # So that nothing is written to the home folder, which an account may lack.
    _demo_hosts: ["train1=h100,h100", "train2=a100,a100", "infer1=t4,l40s"]
    _demo_policy:
      persistence_mode: true
      power_limit: 80%
      overrides:
        - {gpus: "name:*T4*", power_limit: 60}
        - {gpus: "name:*H100*", locked_gpu_clocks: {min: 1200, max: 1755}}
        - {gpus: "name:*A100*", mig: {3g.40gb: 1, 2g.20gb: 2}}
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
        chdir: "{{ playbook_dir }}/../roles/simulator/files"
      register: _demo_fleet
      changed_when: true

    - name: Save the policy beside their inventory
      ansible.builtin.copy:
        content: "{{ {'gpu_config_policy': _demo_policy} | to_nice_yaml(indent=2, sort_keys=false) }}"
        dest: "{{ _demo_scratch.path }}/policy.yml"
        mode: "0644"
      vars:
        ansible_remote_tmp: "{{ _demo_scratch.path }}/tmp"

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
        gpu_config_persist: false
        gpu_config_policy: "{{ _demo_policy }}"
        gpufleet_report_dir: "{{ _demo_scratch.path }}"
      loop: "{{ (_demo_fleet.stdout | from_json).gpu.hosts | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

- name: Look at the GPUs before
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

    - name: Remember them
      ansible.builtin.set_fact:
        _demo_before: "{{ ansible_facts.gpufleet.gpus }}"

- name: Configure the fleet
  ansible.builtin.import_playbook: configure.yml
  vars:
    gpufleet_hosts: gpufleet_demo
    gpufleet_batch: 100%

- name: Look at the GPUs after
  hosts: gpufleet_demo
  gather_facts: false
  tasks:
    - name: Read the GPUs again
      gpufleet.nvidia.gpu_facts:

    - name: Apply the policy a second time
      ansible.builtin.include_role:
        name: gpufleet.nvidia.gpu_config

    - name: See that it changed nothing
      ansible.builtin.assert:
        that: gpu_config_result.changes == []
        quiet: true

    - name: Raise a power limit behind the policy's back
      gpufleet.nvidia.power_limit:
        gpus: 1
        limit: max
      when: inventory_hostname == 'train1'

- name: Audit the fleet
  ansible.builtin.import_playbook: audit.yml
  vars:
    gpufleet_hosts: gpufleet_demo

- name: Show the outcome
  hosts: gpufleet_demo
  gather_facts: false
  tasks:
    - name: Before and after  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ lookup('ansible.builtin.template', 'demo_table.j2').splitlines() }}"
      run_once: true

    - name: What next  # noqa: run-once[task]
      ansible.builtin.debug:
        msg:
          - "One GPU has drifted since. See it in {{ gpufleet_report_dir }}/report.html, and correct it:"
          - >-
            ansible-playbook gpufleet.nvidia.configure --diff
            -i {{ gpufleet_report_dir }}/inventory.json -e @{{ gpufleet_report_dir }}/policy.yml
      run_once: true
