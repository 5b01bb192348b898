---
- name: Refuse an unknown state
  ansible.builtin.fail:
    msg: "gpu_monitor_state {{ gpu_monitor_state | to_json }} is not allowed. Allowed: present, absent."
  when: _gpu_monitor_state not in ['present', 'absent']

- name: Make the recorder {{ _gpu_monitor_state }}
  ansible.builtin.include_tasks: "{{ _gpu_monitor_state }}.yml"
