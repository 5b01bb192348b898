---
# The host patterns of site and remove. A stopped host leaves by joining a group, not by failing, because Ansible ends
# a run when every host of one play has failed. A pattern never names a missing group, which would draw a warning.
_gpufleet_target: "{{ gpufleet_hosts | default('gpu', true) }}"
_gpufleet_targeted: "{{ query('ansible.builtin.inventory_hostnames', _gpufleet_target) }}"
_gpufleet_not:
  out: "{{ ['!gpufleet_out'] if 'gpufleet_out' in groups else [] }}"
  held: "{{ ['!gpufleet_held'] if 'gpufleet_held' in groups else [] }}"
  no_gpu: "{{ ['!gpufleet_no_gpu'] if 'gpufleet_no_gpu' in groups else [] }}"
_gpufleet_slurm_nodes: "{{ groups.slurm_node | default([]) }}"
_gpufleet_slurm_others: >-
  {{ groups.slurm_other | default([])
     if (_gpufleet_slurm_nodes + groups.slurm_other | default([])) | intersect(_gpufleet_targeted) else [] }}

_gpufleet_everyone: "{{ (_gpufleet_targeted + _gpufleet_slurm_others) | unique(case_sensitive=true) | list or ['!all'] }}"
_gpufleet_among_passed: >-
  {{ ['!all'] if _gpufleet_group | default('all') not in groups
     else [_gpufleet_target] + (['&' ~ _gpufleet_group] if _gpufleet_group is defined else [])
          + _gpufleet_not.values() | list | flatten }}
_gpufleet_among_bystanders: >-
  {{ (_gpufleet_slurm_others + _gpufleet_slurm_nodes | intersect(groups.gpufleet_held | default([])) or ['!all'])
     + _gpufleet_not.out }}
_gpufleet_among_copies: "{{ (_gpufleet_slurm_others or ['!all']) + _gpufleet_not.out + _gpufleet_not.held }}"
_gpufleet_gpu_hosts: "{{ groups.gpu | default([]) | difference(groups.gpufleet_no_gpu | default([])) }}"
_gpufleet_among_gpuless_copies: >-
  {{ (_gpufleet_slurm_others | difference(_gpufleet_gpu_hosts) or ['!all']) + _gpufleet_not.out + _gpufleet_not.held }}
