---
# A controller that turns out to be unreachable in the middle of a role would end the whole run. So would
# run_once here, even with ignore_unreachable.
- name: Connect to Slurm's controllers
  ansible.builtin.raw: "true"
  loop: "{{ [slurm_gres_controllers | default(groups.slurm_controller | default([]), true)] | flatten }}"
  delegate_to: "{{ item }}"
  register: _gpufleet_connections
  when: inventory_hostname == ansible_play_batch[0]
  become: false
  check_mode: false
  changed_when: false
  failed_when: false
  ignore_unreachable: true

- name: Tell the other nodes  # noqa: run-once[task]
  ansible.builtin.set_fact:
    _gpufleet_controllers: "{{ hostvars[ansible_play_batch[0]]._gpufleet_connections.results }}"
  run_once: true
