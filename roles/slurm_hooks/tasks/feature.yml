---
# Turns _slurm_hooks_feature on where _slurm_hooks_enabled holds, and off elsewhere.
- name: Hook into Slurm
  module_defaults:
    gpufleet.nvidia._slurm_hooks:
      path: "{{ _slurm_hooks_path }}"
      directory: "{{ _slurm_hooks_directory }}"
      prefix: "{{ slurm_hooks_prefix | default('', true) }}"
      edit: "{{ _slurm_hooks_edit }}"
  block:
    - name: Refuse an inventory without a controller
      ansible.builtin.fail:
        msg: >-
          The inventory has no host in the group slurm_controller. Put the hosts that run slurmctld there, the primary
          first. Nothing was changed.
      when: _slurm_hooks_controllers | length == 0

    - name: Note whether this node needs scripts in slurm.conf
      ansible.builtin.set_fact:
        _slurm_hooks_needed: "{{ _slurm_hooks_enabled and _slurm_hooks_scripted }}"

    # Then every node gets them. With --limit or serial, the nodes that need them can be outside this batch.
    - name: Note whether any node does
      ansible.builtin.set_fact:
        _slurm_hooks_needed_cluster_wide: >-
          {{ _slurm_hooks_batch | selectattr('_slurm_hooks_needed') | list | length > 0
             or (_slurm_hooks_present and _slurm_hooks_scripted and _slurm_hooks_chosen_elsewhere) }}
      run_once: true  # noqa: run-once[task]

    - name: Install or remove the node's own files for {{ _slurm_hooks_feature }}
      gpufleet.nvidia._slurm_hooks:
        step: prepare
        feature: "{{ _slurm_hooks_feature }}"
        enabled: "{{ _slurm_hooks_enabled }}"
        needed_cluster_wide: "{{ _slurm_hooks_needed_cluster_wide }}"
        options: "{{ _slurm_hooks_options }}"
        names:
          - "{{ slurm_hooks_node_name | default('', true) }}"
          - "{{ inventory_hostname }}"
          - "{{ inventory_hostname_short }}"
      register: _slurm_hooks_node

    - name: Install gpufleet
      ansible.builtin.include_role:
        name: gpufleet.nvidia.node_tool
      when: _slurm_hooks_node.report.points | default([]) | length > 0

    - name: Decide where Slurm calls the hooks
      gpufleet.nvidia._slurm_hooks:
        step: decide
        path: "{{ _slurm_hooks_its_path }}"
        prefix: "{{ _slurm_hooks_its_prefix }}"
        feature: "{{ _slurm_hooks_feature }}"
        reports: "{{ _slurm_hooks_nodes | map(attribute='report') | list }}"
        ready_nodes: >-
          {{ [slurm_hooks_ready_nodes | default([], true), _slurm_hooks_checked if ansible_check_mode else []]
             | flatten | join(',') }}
        whole: >-
          {{ _slurm_hooks_feature != 'scripts' and not ansible_limit | default('', true)
             and not _slurm_hooks_partial | default(false) and ansible_play_hosts[-1] in ansible_play_batch }}
      loop: "{{ _slurm_hooks_controllers[:1] }}"
      delegate_to: "{{ item }}"
      run_once: true  # noqa: run-once[task]
      when: _slurm_hooks_nodes | selectattr('has_hook_state') | list | length > 0
      register: _slurm_hooks_decision

    - name: Hand on the edits that are left to the site
      ansible.builtin.set_fact:
        slurm_hooks_edits: >-
          {{ slurm_hooks_edits | default({})
             | combine({_slurm_hooks_feature: _slurm_hooks_decision.results[0].edits | default([])}) }}
      when: not _slurm_hooks_edit

    # Once for the batch, or every host would look at every other.
    - name: Note whether anything is left to do
      ansible.builtin.set_fact:
        _slurm_hooks_unfinished: >-
          {{ _slurm_hooks_decision.results[0].cluster is defined and (
               _slurm_hooks_decision is changed or _slurm_hooks_cluster.reload or _slurm_hooks_controllers | length > 1
               or _slurm_hooks_nodes | rejectattr('hook_config', '==', _slurm_hooks_cluster.hook_config) | list | length > 0
               or _slurm_hooks_nodes | selectattr('unused_scripts') | list | length > 0) }}
      run_once: true  # noqa: run-once[task]

    - name: Bring the other hosts and the daemons into line
      ansible.builtin.include_tasks: follow.yml
      when: _slurm_hooks_unfinished
