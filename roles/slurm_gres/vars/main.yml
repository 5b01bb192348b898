---
_slurm_gres_present: "{{ slurm_gres_state != 'absent' }}"
_slurm_gres_path: "{{ slurm_gres_conf | default('/etc/slurm/slurm.conf', true) }}"
_slurm_gres_guesses: ["{{ inventory_hostname }}", "{{ inventory_hostname_short }}"]
_slurm_gres_controllers: "{{ [slurm_gres_controllers | default(groups.slurm_controller | default([]), true)] | flatten }}"
_slurm_gres_primary: "{{ _slurm_gres_controllers | first }}"

# The role _maintenance includes this one after a MIG change. It then has the node drained, with consent.
_slurm_gres_after_mig: "{{ _slurm_gres_drained_as is defined }}"
# So may a task file of the site. Either way, the flow around this role returns the node.
_slurm_gres_within: "{{ _slurm_gres_after_mig | bool or _maintenance_within is defined }}"
# A survey's answer wins over the inventory's, unless it is blank.
_slurm_gres_answer: "{{ slurm_gres_drain_ok if gpufleet_drain_ok | default(none) in [none, ''] else gpufleet_drain_ok }}"
_slurm_gres_consent: "{{ _slurm_gres_after_mig | bool or _slurm_gres_answer | default(false, true) | bool }}"

# Where Slurm is on the controller that a task is delegated to.
_slurm_gres_there: "{{ _slurm_gres_controller | default(_slurm_gres_primary) }}"
_slurm_gres_path_there: "{{ hostvars[_slurm_gres_there].slurm_gres_conf | default(_slurm_gres_path, true) }}"
_slurm_gres_prefix_there: "{{ hostvars[_slurm_gres_there].slurm_gres_prefix | default(slurm_gres_prefix, true) }}"

_slurm_gres_request:
  owner: slurm
  consent: "{{ _slurm_gres_consent | bool }}"
  has_gpus: "{{ _slurm_gres_present | bool }}"
  wait_for_job_purge: "{{ _slurm_gres_plan.wait_for_job_purge | default(false) }}"
_slurm_gres_deferred: "{{ _slurm_gres_flow.status | default('') in ['deferred', 'quarantined'] }}"
_slurm_gres_returns: >-
  {{ not (_slurm_gres_within | bool or _slurm_gres_deferred | bool)
     and (not ansible_check_mode if _slurm_gres_plan.impact else _slurm_gres_plan.drained_for_gres) }}

_slurm_gres_unregistered: >-
  {{ _slurm_gres_plan.node }} did not register with the planned gres: {{ _slurm_gres_problems[_slurm_gres_plan.node] }}.
  {{ _slurm_gres_undo.errors | join(' ') }}
  {{ 'Its own files could not be put back: ' ~ _slurm_gres_node_files.msg if _slurm_gres_node_files.msg is defined
     else 'The old files are back.' }}
  {{ 'Even now, ' ~ _slurm_gres_after.problems[_slurm_gres_plan.node] ~ '.'
     if _slurm_gres_plan.node in _slurm_gres_after.problems else '' }}
_slurm_gres_failure: >-
  {{ _slurm_gres_unregistered if _slurm_gres_plan.node in _slurm_gres_problems
     else _slurm_gres_node_files.msg if _slurm_gres_node_files is failed or _slurm_gres_node_files is unreachable else '' }}
