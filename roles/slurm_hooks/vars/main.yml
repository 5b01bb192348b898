---
_slurm_hooks_controllers: "{{ slurm_gres_controllers | default(groups.slurm_controller | default([]), true) }}"
_slurm_hooks_path: "{{ slurm_hooks_conf | default('/etc/slurm/slurm.conf', true) }}"
_slurm_hooks_directory: "{{ slurm_hooks_directory | default(_slurm_hooks_path | dirname, true) }}"
_slurm_hooks_edit: "{{ slurm_hooks_edit in [none, ''] or slurm_hooks_edit | bool }}"
_slurm_hooks_scripted: "{{ _slurm_hooks_options.method | default('', true) | string | trim | lower != 'spank' }}"
_slurm_hooks_batch: "{{ ansible_play_batch | map('extract', hostvars) | list }}"
_slurm_hooks_nodes: "{{ _slurm_hooks_batch | map(attribute='_slurm_hooks_node') | selectattr('report', 'defined') | list }}"
_slurm_hooks_chosen_elsewhere: >-
  {{ groups.all | difference(ansible_play_batch) | map('extract', hostvars)
     | map(attribute='slurm_' ~ _slurm_hooks_feature ~ '_enabled', default=false) | select | map('bool') | select
     | list | length > 0 }}
# Check mode keeps no registry, so these are the nodes that earlier plays and batches would have put on it.
_slurm_hooks_checked: >-
  {{ groups.all | map('extract', hostvars) | map(attribute='_slurm_hooks_node.report', default={})
     | selectattr('ready', 'defined') | selectattr('ready') | map(attribute='name') | list }}
_slurm_hooks_cluster: "{{ _slurm_hooks_decision.results[0].cluster }}"
# For a task that is delegated to the controller `item`, which may keep its Slurm elsewhere than the nodes do.
_slurm_hooks_its_path: >-
  {{ hostvars[item].slurm_hooks_conf | default(hostvars[item].slurm_gres_conf | default(_slurm_hooks_path, true), true) }}
_slurm_hooks_its_prefix: >-
  {{ hostvars[item].slurm_hooks_prefix | default(hostvars[item].slurm_gres_prefix | default(slurm_hooks_prefix, true), true) }}
