---
slurm_hooks_state: present
slurm_hooks_conf: "{{ slurm_gres_conf | default('/etc/slurm/slurm.conf', true) }}"
slurm_hooks_prefix: "{{ slurm_gres_prefix | default('', true) }}"
slurm_hooks_node_name: "{{ slurm_gres_node_name | default('', true) }}"
slurm_hooks_edit: "{{ slurm_gres_edit | default(true) }}"
slurm_hooks_directory: ""
slurm_hooks_ready_nodes: ""
