---
- name: Verify the role dcgm on stand-in packages
  hosts: gpu
  become: true
  gather_facts: false
  vars:
    dcgm_repository: file:///mnt/dcgm
    dcgm_key_url: file:///mnt/dcgm/key.pub
    dcgm_cuda: 12
  tasks:
    - name: Find the Linux system
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", distribution, pkg_mgr, platform]

    - name: Choose the family
      ansible.builtin.import_tasks: tasks/family.yml

    - name: Install it
      ansible.builtin.include_role:
        name: gpufleet.nvidia.dcgm

    - name: Check the packages and the metrics
      ansible.builtin.command: /mnt/scenario/dcgm/check {{ site_has }} 4.6.0 9400 DCGM_FI_DEV_GPU_TEMP
      changed_when: false

    - name: Go back a version, with another counter and another port
      ansible.builtin.include_role:
        name: gpufleet.nvidia.dcgm
      vars:
        dcgm_version: 4.5.3
        dcgm_counters: [dcgm_fi_dev_fan_speed]
        dcgm_exporter_address: 127.0.0.1:9500

    - name: Check that those are in force
      ansible.builtin.command: /mnt/scenario/dcgm/check {{ site_has }} 4.5.3 9500 DCGM_FI_DEV_FAN_SPEED
      changed_when: false

    - name: Run it a second time
      ansible.builtin.include_role:
        name: gpufleet.nvidia.dcgm
      vars:
        dcgm_version: 4.5.3
        dcgm_counters: [dcgm_fi_dev_fan_speed]
        dcgm_exporter_address: 127.0.0.1:9500

    - name: Check that it had nothing to do
      ansible.builtin.assert:
        that: _dcgm_repository is not changed and _dcgm_repository.packages == [] and _dcgm_services is not changed

    - name: Remove it
      ansible.builtin.include_role:
        name: gpufleet.nvidia.dcgm
      vars:
        dcgm_state: absent

    - name: Check that the host is as it was
      ansible.builtin.command: /mnt/scenario/dcgm/check {{ site_has }} removed
      changed_when: false
