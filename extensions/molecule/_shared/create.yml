---
- name: Start the guests
  hosts: all
  gather_facts: false
  become: false
  tasks:
    - name: Describe each guest
      ansible.builtin.set_fact:
        guest_spec:
          suite: "{{ guest_suite | default(lookup('env', 'GUEST_SUITE')) | default('bookworm', true) }}"
          mounts: "{{ guest_mounts | default({}) }}"
          vm: "{{ guest_vm | default(false) }}"
      when: guest | default(ansible_connection in ['ssh', 'ansible.builtin.ssh'])

    - name: Boot them and wait for SSH  # noqa: run-once[task]
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - "{{ playbook_dir }}/../../../tests/hosts/guests.py"
          - up
          - "{{ molecule_ephemeral_directory }}/guests"
          - "{{ dict(guests | map(attribute='inventory_hostname') | zip(guests | map(attribute='guest_spec'))) | to_json }}"
      vars:
        guests: "{{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('guest_spec', 'defined') }}"
        molecule_ephemeral_directory: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      delegate_to: localhost
      run_once: true
      register: boot
      changed_when: boot.stdout == 'started'
