---
gpu:
  hosts:
    node1:
  vars:
    # 0 and 1 share a PCIe switch, as do 2 and 3.
    simulator_gpus: [t4, t4, t4, t4]
    genv_wheel_dir: "{{ inventory_dir }}/../../../.cache/genv/wheels"
    guest_mounts:
      /mnt/scenario: "{{ inventory_dir }}"
