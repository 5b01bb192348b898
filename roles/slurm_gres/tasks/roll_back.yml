---
- name: Keep what the first attempt left
  ansible.builtin.set_fact:
    _slurm_gres_problems: "{{ _slurm_gres_after.problems }}"
    _slurm_gres_undo:
      controllers: "{{ _slurm_gres_controller_files.results | items2dict('_slurm_gres_controller', 'backups') }}"
      node: "{{ _slurm_gres_node_files.backups | default({}) }}"
      reasons: "{{ _slurm_gres_before.reasons }}"
      restart: "{{ _slurm_gres_controller_reload is failed }}"
      errors: >-
        {{ (_slurm_gres_controller_reload.results + [_slurm_gres_node_files, _slurm_gres_node_reload])
           | map(attribute='msg', default='') | select | list }}

- name: Write the files without those nodes' plans
  ansible.builtin.import_tasks: write.yml

- name: Reload Slurm again
  ansible.builtin.import_tasks: reload.yml
  vars:
    _slurm_gres_watched: "{{ dict(_slurm_gres_problems | zip_longest([])) }}"
    _slurm_gres_is_watched: "{{ _slurm_gres_plan.node in _slurm_gres_problems }}"
