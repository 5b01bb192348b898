---
- name: Read the GPUs
  gpufleet.nvidia.gpu_facts:
    library_path: "{{ slurm_gres_library_path | default(omit, true) }}"
  register: _slurm_gres_facts
  when: _slurm_gres_present | bool

- name: Plan the gres and have slurmd check them
  gpufleet.nvidia._slurm_gres_plan:
    path: "{{ _slurm_gres_path }}"
    prefix: "{{ slurm_gres_prefix | default(omit, true) }}"
    node: "{{ slurm_gres_node_name | default(omit, true) }}"
    guesses: "{{ _slurm_gres_guesses }}"
    layout: "{{ slurm_gres_layout }}"
    facts: "{{ _slurm_gres_facts.ansible_facts.gpufleet if _slurm_gres_present | bool else omit }}"
    expected_gpus: "{{ gpufleet_expected_gpus | default(omit) }}"
    consent: "{{ _slurm_gres_only_values | default(_slurm_gres_consent) }}"
    choices:
      types: "{{ slurm_gres_types }}"
      exclude: "{{ slurm_gres_exclude }}"
      links: "{{ slurm_gres_links }}"
      cores: "{{ slurm_gres_cores }}"
      flags: "{{ slurm_gres_flags }}"
      shards_per_gpu: "{{ slurm_gres_shards_per_gpu }}"
      mps_per_gpu: "{{ slurm_gres_mps_per_gpu }}"
      autodetect: "{{ slurm_gres_autodetect }}"
      edit: "{{ _slurm_gres_only_values | default(slurm_gres_edit) }}"
  register: _slurm_gres_plan

- name: Offer the values for slurm.conf
  ansible.builtin.set_fact:
    slurm_gres_values: "{{ _slurm_gres_plan.settings }}"
    _slurm_gres_flow: {}
