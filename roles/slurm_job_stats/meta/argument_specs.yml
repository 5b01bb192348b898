---
argument_specs:
  main:
    short_description: Record the energy, throttling and faults of each Slurm job's GPUs
    version_added: 1.1.0
    description:
      - The prolog and the epilog read the driver's counters, and keep a record for each job and GPU on the node. They
        never call Slurm's controller, and never drain a node.
      - It edits slurm.conf on the nodes and on the group C(slurm_controller). The options of the role
        C(gpufleet.nvidia.slurm_hooks) say where and how.
    options:
      slurm_job_stats_state:
        description: With V(absent) the hooks go, whatever O(slurm_job_stats_enabled) says. The records stay.
        type: str
        choices: [present, absent]
        default: present
      slurm_job_stats_enabled:
        description: Whether the jobs on this node are recorded.
        type: raw
        default: false
      slurm_job_stats_max_age:
        description: How long records are kept, from V(1d) to V(3650d).
        type: raw
        default: 365d
      slurm_job_stats_timeout:
        description: The seconds that one call of the driver may take before the job goes on without. At most 60.
        type: raw
        default: 5
