---
slurm_gres_state: present
slurm_gres_conf: /etc/slurm/slurm.conf
slurm_gres_prefix: ""
slurm_gres_node_name: ""
slurm_gres_controllers: []
slurm_gres_layout: auto
slurm_gres_edit: true
slurm_gres_library_path: ""

slurm_gres_types: {}
slurm_gres_exclude: ""
slurm_gres_links: true
slurm_gres_cores: true
slurm_gres_flags: ""
slurm_gres_shards_per_gpu: ""
slurm_gres_mps_per_gpu: ""
slurm_gres_autodetect: mig

slurm_gres_drain_ok: false
slurm_gres_drain_mode: wait
slurm_gres_drain_timeout: 3600
slurm_gres_register_timeout: 120
