---
- name: Check the role's variables
  ansible.builtin.assert:
    that:
      - gpu_config_drain in [none, '', 'slurm', 'kubernetes']
      - gpu_config_driver_wait | int in range(3601)
      - gpu_config_timer_minutes | int in range(10081)
      - not gpu_config_before_disruption or gpu_config_before_disruption is file
      - not gpu_config_after_disruption or gpu_config_after_disruption is file
    fail_msg: >-
      Allowed: gpu_config_drain ({{ gpu_config_drain }}) slurm or kubernetes; gpu_config_driver_wait
      ({{ gpu_config_driver_wait }}) 0-3600; gpu_config_timer_minutes ({{ gpu_config_timer_minutes }}) 0-10080;
      gpu_config_before_disruption ({{ gpu_config_before_disruption }}) and gpu_config_after_disruption
      ({{ gpu_config_after_disruption }}) the full path of a task file that exists. Nothing was changed.
    quiet: true

- name: Ask the scheduler whether MIG may be set here
  ansible.builtin.include_role:
    name: "{{ _gpu_config_drainers[gpu_config_drain or 'kubernetes'] }}"
    tasks_from: check_mig
  when:
    - gpu_config_drain is truthy or _gpu_config_operator_driver | bool
    - _gpu_config_has_mig | bool and not gpu_config_image | bool

- name: Apply the policy
  gpufleet.nvidia._gpu_policy:
    policy: "{{ gpu_config_policy }}"
    power_limit: "{{ gpufleet_power_limit | default(omit) }}"
    persist: "{{ gpu_config_persist | bool }}"
    image: "{{ gpu_config_image | bool }}"
    library_path: "{{ gpu_config_library_path | default(omit, true) }}"
    gate: "{{ _gpu_config_gate }}"
    reboot_ok: "{{ _gpu_config_reboot_ok | bool }}"
  register: _gpu_config_first

- name: Note the result
  ansible.builtin.set_fact:
    gpu_config_result:
      changes: "{{ [] if _gpu_config_first.waits else _gpu_config_first.changes }}"
      reboot_required: "{{ _gpu_config_first.reboot_required and not _gpu_config_first.waits }}"
      deferred: "{{ _gpu_config_first.waits }}"
      rebooted: false

- name: Keep the policy across reboots
  ansible.builtin.include_tasks: persist.yml
  vars:
    _gpu_config_applied: "{{ _gpu_config_first }}"
  when: gpu_config_persist | bool and not _gpu_config_first.waits

- name: Make the disruptive change
  ansible.builtin.include_tasks: disrupt.yml
  when:
    - _gpu_config_first.waits or _gpu_config_first.reboot or _gpu_config_first.unfinished
    - _gpu_config_gate != 'shut' and not ansible_check_mode

- name: Say what is left to do
  ansible.builtin.debug:
    msg: >-
      {{ 'Deferred, with nothing changed: the node was not drained. That needs gpu_config_drain_ok, and its jobs to end.'
         if gpu_config_result.deferred
         else 'This host needs a reboot. The role does it with gpu_config_reboot_ok, and gpu_config_drain_ok if it drains.' }}
  when: gpu_config_result.deferred or gpu_config_result.reboot_required
