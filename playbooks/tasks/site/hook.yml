---
# Under a limit, a node without the scripts is a warning and no failure of the others. A real --limit outranks this.
- name: Apply the role
  ansible.builtin.include_role:
    name: gpufleet.nvidia.{{ _gpufleet_step }}
  vars:
    ansible_limit: "{{ 'partial' if _gpufleet_batch.partial else '' }}"
