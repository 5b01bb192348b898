---
- name: Find the Linux family
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", distribution, pkg_mgr]
  when: ansible_facts.os_family is not defined or ansible_facts.pkg_mgr is not defined

- name: Install or remove the toolkit
  module_defaults:
    gpufleet.nvidia._container_toolkit:
      family: "{{ ansible_facts.os_family }}"
      runtimes: "{{ container_toolkit_runtimes }}"
      default_runtime: "{{ container_toolkit_default_runtime }}"
      restart: "{{ container_toolkit_restart_ok | default(false, true) | bool }}"
      docker_config: "{{ container_toolkit_docker_config | default('', true) }}"
      containerd_config: "{{ container_toolkit_containerd_config | default('', true) }}"
      containerd_drop_in: "{{ container_toolkit_containerd_drop_in | default('', true) }}"
      crio_config: "{{ container_toolkit_crio_config | default('', true) }}"
      crio_drop_in: "{{ container_toolkit_crio_drop_in | default('', true) }}"
  block:
    - name: Include the tasks of the wanted state
      ansible.builtin.include_tasks: "{{ container_toolkit_state }}.yml"

- name: Say which runtimes still need a restart
  ansible.builtin.set_fact:
    container_toolkit_restart_required: "{{ _container_toolkit_runtimes.restart_required }}"
