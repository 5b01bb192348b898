---
- name: Take NVIDIA's runtime out of the runtimes
  gpufleet.nvidia._container_toolkit:
    part: runtimes
    state: absent
  register: _container_toolkit_runtimes

# A runtime that has not been restarted still starts containers through the toolkit's programs.
- name: Remove the packages and the repository
  when: not _container_toolkit_runtimes.restart_required
  vars:
    _container_toolkit_packages_go: "{{ _container_toolkit_repository.pinned and not _container_toolkit_runtimes.in_use }}"
  block:
    - name: See whether the packages are this role's
      gpufleet.nvidia._container_toolkit:
        part: repository
        state: absent
      check_mode: true
      diff: false
      changed_when: false
      register: _container_toolkit_repository

    - name: Remove them with apt
      ansible.builtin.apt:
        name: "{{ _container_toolkit_repository.installed | list }}"
        state: absent
        purge: true
      when: _container_toolkit_packages_go and ansible_facts.os_family == 'Debian'

    - name: Remove them with dnf
      ansible.builtin.dnf:
        name: "{{ _container_toolkit_repository.installed | list }}"
        state: absent
      when: _container_toolkit_packages_go and ansible_facts.os_family == 'RedHat'

    - name: Remove the repository and the pin
      gpufleet.nvidia._container_toolkit:
        part: repository
        state: absent
