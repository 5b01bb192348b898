---
- name: Tell the story
  hosts: gpufleet_demo[0]
  gather_facts: false
  tasks:
    - name: Say what comes next
      ansible.builtin.debug:
        msg: "{{ [''] + _demo_lines }}"
