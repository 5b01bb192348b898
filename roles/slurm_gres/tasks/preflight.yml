---
- name: Require a controller
  ansible.builtin.fail:
    msg: >-
      slurm_gres needs the hosts that run slurmctld, primary first. Put them in the inventory group slurm_controller,
      or list them in slurm_gres_controllers.
  when: _slurm_gres_controllers | length == 0
