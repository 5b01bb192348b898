---
- name: Onboard the site
  ansible.builtin.import_playbook: gpufleet.nvidia.site
  vars:
    gpufleet_batch: 100%
    gpufleet_drain_ok: true
    gpufleet_reboot_ok: true
