---
# Where site has left a node out, its lack of the scripts is a warning and no failure of the others.
- name: Apply the role
  ansible.builtin.include_role:
    name: gpufleet.nvidia.{{ _gpufleet_step }}
  vars:
    _slurm_hooks_partial: "{{ _gpufleet_admission.partial }}"
