---
- name: Look for a C compiler and for a real driver
  ansible.builtin.shell: command -v cc; if test -e /proc/driver/nvidia/version -a ! -d /var/lib/gpusim; then exit 9; fi
  register: _simulator_found
  check_mode: false
  changed_when: false
  failed_when: false

- name: Refuse a machine with real GPUs
  ansible.builtin.fail:
    msg: This machine has a real NVIDIA driver loaded. The simulator is for test machines. Nothing was changed.
  when: _simulator_found.rc != 0

- name: Install a C compiler
  ansible.builtin.package:
    name: [gcc, "{{ 'libc6-dev' if _simulator_debian else 'glibc-devel' }}"]
  vars:
    _simulator_debian: "{{ ansible_facts.os_family | default('Debian') == 'Debian' }}"
  when: not _simulator_found.stdout

- name: Copy the simulator
  gpufleet.nvidia._install:
    files: "{{ _simulator_files + [{'path': _simulator_unit, 'content': _simulator_unit_text}] }}"
    units:
      - {name: gpusim.service, enabled: true}
  vars:
    _simulator_unit_text: "{{ lookup('ansible.builtin.file', 'gpusim.service', rstrip=false) }}"
  diff: false

- name: Build the library and make the GPUs
  ansible.builtin.command:
    argv: "{{ [_simulator_python, '-m', 'gpusim', 'install', '--driver', simulator_driver | string, '--'] + simulator_gpus }}"
    chdir: "{{ _simulator_home }}"
  register: _simulator_install
  changed_when: _simulator_install.stdout == 'changed'
  when: not ansible_check_mode
