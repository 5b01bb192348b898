---
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Set up genv
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.genv
  tasks:
    - name: Report who holds the GPUs
      when: genv_state != 'absent'
      block:
        - name: Read genv's state
          gpufleet.nvidia.genv_info:
          register: _genv_info

        - name: Publish the summary
          ansible.builtin.set_stats:
            aggregate: true
            data:
              # One expression, since before ansible-core 2.19 a number in a template of its own becomes text.
              gpufleet_genv: >-
                {{ {inventory_hostname: {
                     'environments': _genv_info.environments | length,
                     'gpus': _genv_info.devices | length,
                     'attached': _genv_info.devices | selectattr('attachments') | map(attribute='index') | list,
                     'reservations': _genv_info.reservations,
                     'services': _genv_info.services,
                     'problem': _genv_info.problem}} }}

        - name: Show who has which GPU  # noqa: run-once[task]
          ansible.builtin.debug:
            msg: >-
              {{ dict(ansible_play_batch
                      | zip(ansible_play_batch | map('extract', hostvars, ['_genv_info', 'summary']) | map('default', []))) }}
          run_once: true
