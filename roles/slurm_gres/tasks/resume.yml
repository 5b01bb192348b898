---
- name: Rewrite the gres for the new MIG layout
  ansible.builtin.include_tasks:
    file: main.yml
    apply:
      vars:
        _slurm_gres_after_mig: true
        _slurm_gres_config_reason: "{{ _slurm_gres_drained_as | default('') }}"
  when: _slurm_gres_mig_changed | bool

- name: Keep the node drained until its gres are in effect
  ansible.builtin.fail:
    msg: >-
      {{ slurm_gres_result.node }} has its new MIG layout but not its new gres ({{ slurm_gres_result.status }}),
      so it stays drained. Run slurm_gres, and then its task file resume.
  when: _slurm_gres_mig_changed | bool and slurm_gres_result.status in ['deferred', 'waiting']

- name: Hand the node back to Slurm
  gpufleet.nvidia._slurm_node:
    step: "{{ 'reboot' if gpu_config_reboot_external | default(false) | bool else 'resume' }}"
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    node: "{{ slurm_gres_node_name | default(omit, true) }}"
    guesses: "{{ _slurm_gres_guesses }}"
    layout: "{{ slurm_gres_layout }}"
    timeout: "{{ slurm_gres_register_timeout }}"
