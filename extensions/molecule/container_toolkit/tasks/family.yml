---
# Under the names that setup gives them, or its own would win.
- name: Pass for the RHEL family
  ansible.builtin.set_fact:
    ansible_os_family: RedHat
    ansible_pkg_mgr: dnf
    cacheable: true
  when: site_has == 'dnf'
