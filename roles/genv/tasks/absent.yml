---
- name: Take genv out of non-login shells
  ansible.builtin.blockinfile:
    path: /etc/bash.bashrc
    marker: "{{ _genv_marker }}"
    state: absent
  when: ansible_facts.os_family == 'Debian'

- name: Remove the services, the shell set-up and the tmpfiles rule
  gpufleet.nvidia._install:
    files:
      - {path: "{{ _genv_profile }}"}
      - {path: "{{ _genv_tmpfiles }}"}
      - {path: "{{ _genv_units }}-boot.service"}
      - {path: "{{ _genv_units }}-enforce.service"}
      - {path: "{{ _genv_units }}-monitor.service"}
    units:
      - {name: gpufleet-genv-boot.service, enabled: false, started: false}
      - {name: gpufleet-genv-enforce.service, enabled: false, started: false}
      - {name: gpufleet-genv-monitor.service, enabled: false, started: false}

- name: Remove genv and its state folder
  gpufleet.nvidia._genv_setup:
    step: remove
