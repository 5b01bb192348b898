---
- name: Remove the library and the GPUs
  ansible.builtin.command:
    argv: [/usr/bin/gpusim, uninstall]
    removes: /usr/bin/gpusim

- name: Remove the unit
  gpufleet.nvidia._install:
    files:
      - path: "{{ _simulator_unit }}"
    units:
      - {name: gpusim.service, enabled: false, started: false}

- name: Remove the simulator
  ansible.builtin.file:
    path: "{{ _simulator_home }}"
    state: absent
