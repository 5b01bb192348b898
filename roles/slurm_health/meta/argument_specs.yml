---
argument_specs:
  main:
    short_description: Drain Slurm nodes whose GPUs fail a quick check
    description:
      - Runs the checks of M(gpufleet.nvidia.gpu_health_info) around jobs and between them, with the inventory's
        C(gpufleet_expected_gpus) and C(gpufleet_health). A failure drains the node, with the finding as its reason.
      - It edits slurm.conf on the nodes and on the group C(slurm_controller). The options of the role
        C(gpufleet.nvidia.slurm_hooks) say where and how.
    options:
      slurm_health_state:
        description: With V(absent) the checks go, whatever O(slurm_health_enabled) says.
        type: str
        choices: [present, absent]
        default: present
      slurm_health_enabled:
        description: Whether this node is checked. It is also the consent to drain the node.
        type: raw
        default: false
      slurm_health_hooks:
        description: When to check, as a list of V(prolog), V(epilog) and V(periodic), which is HealthCheckProgram.
        type: raw
        default: [prolog, epilog, periodic]
      slurm_health_interval:
        description: The HealthCheckInterval in seconds. One that the site has set stays.
        type: raw
        default: 300
      slurm_health_timeout:
        description: The seconds that the driver may take to answer before that is a failure. At most 50.
        type: raw
        default: 10
      slurm_health_drain_on:
        description: The least severity that drains the node, V(fail) or V(warn).
        type: raw
        default: fail
      slurm_health_diagnostics:
        description: >-
          The level of M(gpufleet.nvidia.gpu_diagnostics) to run on a job's own GPUs, as a mapping from C(prolog) and
          C(epilog) to V(quick), V(medium) or V(off). Only a failure drains the node.
        type: raw
        default: {}
        version_added: 1.1.0
