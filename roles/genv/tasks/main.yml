---
- name: Find the Linux family
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", distribution]
  when: ansible_facts.os_family is not defined

- name: Set up genv
  when: genv_state != 'absent'
  block:
    - name: Install genv and prepare its state folder
      ansible.builtin.import_tasks: install.yml

    - name: Set up the users' shells and the services
      ansible.builtin.import_tasks: configure.yml

- name: Remove genv
  ansible.builtin.include_tasks: absent.yml
  when: genv_state == 'absent'

- name: Set up sshd
  ansible.builtin.import_tasks: ssh.yml
  vars:
    _genv_accept_env: "{{ genv_state != 'absent' and _genv_plan.settings.accept_env }}"
