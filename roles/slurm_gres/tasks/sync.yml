---
- name: Check the inventory
  ansible.builtin.import_tasks: preflight.yml

- name: Read the controller's gres  # noqa: run-once[task]
  gpufleet.nvidia._slurm_gres_files:
    path: "{{ _slurm_gres_path_there }}"
    prefix: "{{ _slurm_gres_prefix_there | default(omit, true) }}"
  delegate_to: "{{ _slurm_gres_primary }}"
  run_once: true
  register: _slurm_gres_leader_files

- name: Look for a copy of slurm.conf
  ansible.builtin.stat:
    path: "{{ _slurm_gres_path }}"
    get_checksum: false
  register: _slurm_gres_copy

- name: Bring the copy in step
  gpufleet.nvidia._slurm_gres_files:
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    leader: "{{ _slurm_gres_leader_files.gres }}"
    edit: "{{ slurm_gres_edit }}"
  when: _slurm_gres_copy.stat.exists
