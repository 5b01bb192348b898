---
# It refuses to start beside any other version of the driver, and no job then runs on a node with NVSwitches.
- name: Read the fabric manager's version
  ansible.builtin.command: nv-fabricmanager --version
  register: driver_fabric_manager
  changed_when: false
  failed_when: false

# Also where it is installed and the inventory does not say so.
- name: Check that the fabric manager matches the driver
  ansible.builtin.assert:
    that: _found == driver_version
    fail_msg: The fabric manager is {{ _found }}, and the driver is {{ driver_version }}. They must be the same.
    quiet: true
  vars:
    _found: "{{ driver_fabric_manager.stdout | regex_search('[0-9]+([.][0-9]+)+') | default('missing', true) }}"
  when: driver_fabric_manager.rc == 0 or driver_needs_fabric_manager | default(false) | bool
