---
# On the drained node, before its reboot. If a task fails, the node is not rebooted, and stays out of service.
- name: Find the package manager
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", pkg_mgr]

- name: Install the pin, and then the driver
  vars:
    _rounds:
      - "{{ [driver_pin] if driver_pin | default('', true) | length > 0 else [] }}"
      - "{{ driver_packages + (driver_fabric_packages if driver_needs_fabric_manager | default(false) | bool else []) }}"
  block:
    - name: Install with apt
      ansible.builtin.apt:
        name: "{{ item }}"
        update_cache: true
        allow_change_held_packages: true
        allow_downgrade: true
      loop: "{{ _rounds | select | list }}"
      when: ansible_facts.pkg_mgr == 'apt'

    - name: Install with dnf
      ansible.builtin.dnf:
        name: "{{ item }}"
        update_cache: true
        allow_downgrade: true
      loop: "{{ _rounds | select | list }}"
      when: ansible_facts.pkg_mgr != 'apt'

- name: Find the kernel that boots next, which is taken to be the newest
  ansible.builtin.shell:
    cmd: set -o pipefail; ls -v /boot/vmlinuz-* | tail -n 1 | cut -d - -f 2-
    executable: /bin/bash
  register: driver_kernel
  changed_when: false

- name: Read that kernel's module
  ansible.builtin.command:
    argv: [modinfo, -k, "{{ driver_kernel.stdout }}", -F, "{{ item }}", nvidia]
  loop: [version, signer]
  register: driver_module
  changed_when: false
  failed_when: false

- name: Ask whether Secure Boot is on
  ansible.builtin.command: mokutil --sb-state
  register: driver_secure_boot
  changed_when: false
  failed_when: false

- name: Check the module's version
  ansible.builtin.assert:
    that: driver_module.results[0].stdout == driver_version
    fail_msg: >-
      The module for kernel {{ driver_kernel.stdout }} is {{ driver_module.results[0].stdout | default('missing', true) }},
      not {{ driver_version }}. Are that kernel's headers installed?
    quiet: true

- name: Check the module's signature
  ansible.builtin.assert:
    that: driver_module.results[1].stdout | length > 0
    fail_msg: Secure Boot is on, and the new module is not signed.
    quiet: true
  when: "'SecureBoot enabled' in driver_secure_boot.stdout"

- name: Check the fabric manager
  ansible.builtin.import_tasks: fabric_manager.yml

- name: Have the fabric manager start at boot
  ansible.builtin.systemd_service:
    name: nvidia-fabricmanager
    enabled: true
    daemon_reload: true
  when: driver_needs_fabric_manager | default(false) | bool
