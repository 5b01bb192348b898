---
- name: Check the target
  ansible.builtin.import_playbook: _preflight.yml

- name: Find the hosts that answer
  hosts: "{{ _gpufleet_everyone }}"
  become: false
  gather_facts: false
  vars_files: [vars/site.yml]
  tasks:
    - name: Connect
      ansible.builtin.raw: "true"
      register: _gpufleet_probe
      check_mode: false
      changed_when: false
      failed_when: false
      ignore_unreachable: true
      when: gpufleet_expected_gpus | default('') | string != '0' or 'slurm_other' in group_names

    - name: Check the host's inventory
      gpufleet.nvidia._site:
        event: start
        name: "{{ _gpufleet_playbook }}"
        given:
          expected_gpus: "{{ gpufleet_expected_gpus | default(none) }}"
          health: "{{ gpufleet_health | default(none) }}"
          fail_on: "{{ gpufleet_health_fail_on | default(none) }}"
          has_policy: "{{ gpu_config_policy | default(none) is truthy }}"
          controllers: "{{ slurm_gres_controllers | default(groups.slurm_controller | default([]), true) }}"
      register: _gpufleet_progress

    - name: Set a stopped host aside
      ansible.builtin.import_tasks: tasks/site/set_aside.yml
