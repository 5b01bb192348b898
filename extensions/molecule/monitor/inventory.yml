---
gpu:
  hosts:
    node1:
      simulator_gpus: [a100, t4]
      guest_mounts:
        /mnt/scenario: "{{ inventory_dir }}"
