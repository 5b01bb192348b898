---
- name: Reload Slurm and verify the nodes
  ansible.builtin.import_tasks: reload.yml
  vars:
    _slurm_gres_watched: "{{ _slurm_gres_wishes }}"
    _slurm_gres_is_watched: "{{ _slurm_gres_part.pending }}"

- name: Put the old files back for the nodes that did not register
  ansible.builtin.include_tasks: roll_back.yml
  when: _slurm_gres_after.problems | length > 0
