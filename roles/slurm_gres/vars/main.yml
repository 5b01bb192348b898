---
_slurm_gres_present: "{{ slurm_gres_state != 'absent' }}"
_slurm_gres_path: "{{ slurm_gres_conf | default('/etc/slurm/slurm.conf', true) }}"
_slurm_gres_guesses: ["{{ inventory_hostname }}", "{{ inventory_hostname_short }}"]
_slurm_gres_controllers: "{{ [slurm_gres_controllers | default(groups.slurm_controller | default([]), true)] | flatten }}"
_slurm_gres_primary: "{{ _slurm_gres_controllers | first }}"

# A survey's answer wins over the inventory's, unless it is blank. After a MIG change, gpu_config has had consent.
_slurm_gres_answer: "{{ slurm_gres_drain_ok if gpufleet_drain_ok | default(none) in [none, ''] else gpufleet_drain_ok }}"
_slurm_gres_consent: "{{ _slurm_gres_after_mig | default(false) or _slurm_gres_answer | default(false, true) | bool }}"

# Where Slurm is on the controller that a task is delegated to.
_slurm_gres_there: "{{ _slurm_gres_controller | default(_slurm_gres_primary) }}"
_slurm_gres_path_there: "{{ hostvars[_slurm_gres_there].slurm_gres_conf | default(_slurm_gres_path, true) }}"
_slurm_gres_prefix_there: "{{ hostvars[_slurm_gres_there].slurm_gres_prefix | default(slurm_gres_prefix, true) }}"

_slurm_gres_deferred: "{{ _slurm_gres_wait.jobs | default([]) | length > 0 }}"

# A run that finishes an earlier, failed one no longer sees that one's MIG change.
_slurm_gres_mig_changed: >-
  {{ 'mig' in gpu_config_plan.changes | default([]) | map(attribute='setting')
     or (gpu_config_plan.unfinished | default(false) and _slurm_gres_policy_parts | selectattr('mig', 'defined') | list | length > 0) }}
_slurm_gres_policy_parts: "{{ [gpu_config_policy | default({})] + gpu_config_policy.overrides | default([], true) }}"
