---
- name: Verify the toolkit, a restart with consent, another version and the removal
  hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - name: Choose the family
      ansible.builtin.import_tasks: tasks/family.yml

    - name: Check that the packages are pinned and nothing was restarted
      ansible.builtin.command: python3 -B /mnt/scenario/verify.py {{ site_has }} installed
      changed_when: false

    - name: Go back a version, with consent to restart
      ansible.builtin.include_role:
        name: gpufleet.nvidia.container_toolkit
      vars:
        container_toolkit_version: 1.19.1
        container_toolkit_restart_ok: true

    - name: Check the version and the running Docker
      ansible.builtin.command: python3 -B /mnt/scenario/verify.py {{ site_has }} restarted
      changed_when: false

    - name: Remove it without consent
      ansible.builtin.include_role:
        name: gpufleet.nvidia.container_toolkit
      vars:
        container_toolkit_state: absent

    - name: Check that the packages stay while Docker needs them
      ansible.builtin.command: python3 -B /mnt/scenario/verify.py {{ site_has }} waiting
      changed_when: false
      failed_when: waiting.rc != 0 or container_toolkit_restart_required != ['containerd.service', 'docker.service']
      register: waiting
      when: site_has == 'runtimes'

    - name: Remove it with consent
      ansible.builtin.include_role:
        name: gpufleet.nvidia.container_toolkit
      vars:
        container_toolkit_state: absent
        container_toolkit_restart_ok: true

    - name: Check that the host is as it was
      ansible.builtin.command: python3 -B /mnt/scenario/verify.py {{ site_has }} removed
      changed_when: false

- name: Verify the role dcgm, which adds its repository in the same way
  ansible.builtin.import_playbook: dcgm.yml
