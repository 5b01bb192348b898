---
gpu:
  hosts:
    debian:
      site_has: runtimes
      container_toolkit_runtimes: [docker, containerd, cdi]
      container_toolkit_default_runtime: true
      container_toolkit_restart_ok: "false"
    # A Debian guest with the real dnf and rpm, which is told that it is of the RHEL family.
    rhel:
      site_has: dnf
      container_toolkit_runtimes: []
  vars:
    simulator_gpus: [t4]
    gpufleet_batch: 100%
    container_toolkit_repository: file:///mnt/repository
    guest_mounts:
      /mnt/scenario: "{{ inventory_dir }}"
      /mnt/runtimes: "{{ inventory_dir }}/../../../.cache/toolkit/trixie"
      /mnt/repository: "{{ inventory_dir }}/../../../.cache/toolkit/repository"
      /mnt/dcgm: "{{ inventory_dir }}/../../../.cache/dcgm/repository"
container_toolkit:
  children:
    gpu:
