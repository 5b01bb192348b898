---
- name: Run {{ tests }}
  ansible.builtin.command:
    argv: ["{{ ansible_playbook_python }}", -m, pytest, --exitfirst, --durations=0, "{{ playbook_dir }}/gres/{{ tests }}"]
  changed_when: false
  register: ran

- name: Show what ran
  ansible.builtin.debug:
    var: ran.stdout
