---
# On localhost, because a play picks its hosts before it has any host's variables. --limit does not hide that host.
- name: Keep the run's state  # noqa: run-once[task]
  ansible.builtin.set_fact:
    _gpufleet_run: "{{ _gpufleet_update.run }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
