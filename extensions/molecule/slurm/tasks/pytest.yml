---
- name: Run {{ item }}
  ansible.builtin.command:
    argv: ["{{ ansible_playbook_python }}", -m, pytest, --exitfirst, --durations=0, "{{ playbook_dir }}/{{ item }}"]
  changed_when: false
  register: ran

- name: Show what ran
  ansible.builtin.debug:
    var: ran.stdout
