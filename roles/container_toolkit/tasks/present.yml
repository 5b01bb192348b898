---
- name: Check the runtimes and the site's files
  gpufleet.nvidia._container_toolkit:
    part: runtimes
    state: examined

- name: Add the repository and pin the version
  gpufleet.nvidia._container_toolkit:
    part: repository
    version: "{{ container_toolkit_version }}"
    manage_repository: "{{ container_toolkit_manage_repository in [none, ''] or container_toolkit_manage_repository | bool }}"
    repository: "{{ container_toolkit_repository | default('', true) }}"
    key_url: "{{ container_toolkit_key_url | default('', true) }}"
  register: _container_toolkit_repository

- name: Install the packages
  when: not _container_toolkit_repository.complete
  block:
    # In check mode the repository may not be there to ask.
    - name: Say which packages would be installed
      ansible.builtin.debug:
        msg: "{{ _container_toolkit_repository.packages }}"
      changed_when: true
      when: ansible_check_mode

    - name: Install them with apt
      ansible.builtin.apt:
        name: "{{ _container_toolkit_repository.packages }}"
        update_cache: true
        allow_downgrade: true
      when: not ansible_check_mode and ansible_facts.os_family == 'Debian'

    - name: Install them with dnf
      ansible.builtin.dnf:
        name: "{{ _container_toolkit_repository.packages }}"
        update_cache: true
        allow_downgrade: true
      when: not ansible_check_mode and ansible_facts.os_family == 'RedHat'

- name: Install the plugin that makes dnf keep the pin
  ansible.builtin.dnf:
    name: python3-dnf-plugin-versionlock
  when: ansible_facts.os_family == 'RedHat' and not ansible_check_mode

- name: Set up the runtimes
  gpufleet.nvidia._container_toolkit:
    part: runtimes
  register: _container_toolkit_runtimes
