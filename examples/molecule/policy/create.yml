---
- name: Make the simulated hosts
  hosts: localhost
  gather_facts: false
  vars:
    # Edit these three: one host for each kind of machine that you have, their driver, and the file with your policy.
    machines: ["node=a100,a100", "workstation=l40s"]
    driver: "575"
    policy_file: "{{ playbook_dir }}/../../inventory/group_vars/gpu.yml"

    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    folder: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY', default=undef()) }}/fleet"
    simulator: >-
      {{ lookup('ansible.builtin.first_found', lookup('ansible.builtin.config', 'COLLECTIONS_PATHS')
         | product(['ansible_collections/gpufleet/nvidia/roles/simulator/files']) | map('path_join') | list) }}
  tasks:
    - name: Make the hosts and their inventory
      ansible.builtin.command:
        argv: "{{ [ansible_playbook_python, '-B', '-m', 'gpusim', 'fleet', '--driver', driver, folder] + machines }}"
        chdir: "{{ simulator }}"
      changed_when: true

    - name: Read your variables
      ansible.builtin.include_vars:
        file: "{{ policy_file }}"

    - name: Make a folder for the hosts' variables
      ansible.builtin.file:
        path: "{{ folder }}/group_vars"
        state: directory
        mode: "0755"

    # These hosts are your own machine, so your drain, persistence and library path must not reach them.
    - name: Give them the policy and nothing else
      ansible.builtin.copy:
        content: "{{ {'gpu_config_policy': gpu_config_policy} | to_json }}"
        dest: "{{ folder }}/group_vars/gpu.json"
        mode: "0644"
