---
# Two tasks, so that every node drains while the first ones wait.
- name: Drain the node
  gpufleet.nvidia._slurm_node:
    step: drain
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    node: "{{ slurm_gres_node_name | default(omit, true) }}"
    guesses: "{{ _slurm_gres_guesses }}"
    layout: "{{ slurm_gres_layout }}"
    changes: "{{ _slurm_gres_changes | default(omit) }}"
    refusal: "{{ _slurm_gres_refusal | default(omit, true) }}"
    mode: "{{ slurm_gres_drain_mode }}"
    timeout: "{{ slurm_gres_drain_timeout }}"
  register: _slurm_gres_drain
  when: _slurm_gres_needed | bool

- name: Wait for its jobs to end
  gpufleet.nvidia._slurm_node:
    step: wait
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    node: "{{ slurm_gres_node_name | default(omit, true) }}"
    guesses: "{{ _slurm_gres_guesses }}"
    layout: "{{ slurm_gres_layout }}"
    deadline: "{{ _slurm_gres_drain.deadline }}"
    forget: "{{ _slurm_gres_forget | default(false) }}"
  register: _slurm_gres_wait
  until: _slurm_gres_wait.over | default(true)
  retries: "{{ _slurm_gres_drain.rounds | default(1) }}"
  delay: 1
  when: _slurm_gres_drain.deadline is defined
