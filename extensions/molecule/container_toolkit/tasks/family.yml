---
- name: Pass for the RHEL family
  ansible.builtin.set_fact:
    os_family: RedHat
    pkg_mgr: dnf
    cacheable: true
  when: site_has == 'dnf'
