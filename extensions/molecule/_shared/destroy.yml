---
- name: Stop the guests
  hosts: localhost
  gather_facts: false
  become: false
  tasks:
    - name: End their namespaces and remove their cgroups
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - "{{ playbook_dir }}/../../../tests/hosts/guests.py"
          - down
          - "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/guests"
      register: stop
      changed_when: stop.stdout == 'stopped'
