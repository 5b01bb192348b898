---
- name: Find the Linux system
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", distribution, pkg_mgr, platform]
  when: ansible_facts.distribution is undefined or ansible_facts.pkg_mgr is undefined or ansible_facts.architecture is undefined

- name: Install or remove DCGM
  module_defaults:
    gpufleet.nvidia._dcgm:
      facts:
        os_family: "{{ ansible_facts.os_family }}"
        distribution: "{{ ansible_facts.distribution }}"
        distribution_version: "{{ ansible_facts.distribution_version }}"
        distribution_major_version: "{{ ansible_facts.distribution_major_version }}"
        architecture: "{{ ansible_facts.architecture }}"
  block:
    - name: Include the tasks of the wanted state
      ansible.builtin.include_tasks: "{{ dcgm_state }}.yml"
