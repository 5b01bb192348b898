---
- name: Add the repository
  gpufleet.nvidia._dcgm:
    operation: add
  register: _dcgm_repository

# In check mode the repository may not be there to ask.
- name: Install the packages
  ansible.builtin.package:
    name: "{{ _dcgm_repository.packages }}"
    state: present
    update_cache: true
    allow_downgrade: true
  when: _dcgm_repository.packages is truthy and not ansible_check_mode

- name: Start the services, and see that they answer
  gpufleet.nvidia._dcgm:
    operation: start
  register: _dcgm_services
