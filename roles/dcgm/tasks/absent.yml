---
- name: Stop the services
  gpufleet.nvidia._dcgm:
    operation: stop
  register: _dcgm_services

- name: Remove the packages that this role installed
  ansible.builtin.package:
    name: "{{ _dcgm_services.packages }}"
    state: absent
  when: _dcgm_services.packages is truthy

- name: Remove the repository
  gpufleet.nvidia._dcgm:
    operation: remove
