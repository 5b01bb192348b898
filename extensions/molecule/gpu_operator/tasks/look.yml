---
- name: Check that the cluster is {{ expected }}
  ansible.builtin.command:
    argv: "{{ cluster + [expected] }}"
  delegate_to: localhost
  become: false
  changed_when: false
