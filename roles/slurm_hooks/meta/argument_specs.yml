---
argument_specs:
  main:
    short_description: Put the scripts that Slurm's Prolog and Epilog name on a node
    description:
      - Prolog, Epilog and HealthCheckProgram hold for a whole cluster, so every node needs the scripts that they name.
        Apply this role to the nodes that C(slurm_nvgpufreq), C(slurm_health) and C(slurm_job_stats) do not run on,
        such as those without GPUs. There the scripts run only the site's own.
      - Those roles also read this role's options, except for its state.
    options:
      slurm_hooks_state:
        description: With V(absent) the scripts go, once this node's slurm.conf no longer names them.
        type: str
        choices: [present, absent]
        default: present
      slurm_hooks_conf:
        description: The slurm.conf. By default the one of C(slurm_gres), or else C(/etc/slurm/slurm.conf).
        type: path
      slurm_hooks_prefix:
        description: Where Slurm is installed, if its commands are not on the PATH. By default as for C(slurm_gres).
        type: path
      slurm_hooks_node_name:
        description: This host's NodeName. By default as for C(slurm_gres), or else found by host name.
        type: str
      slurm_hooks_edit:
        description:
          - Whether slurm.conf and plugstack.conf are edited, and Slurm reconfigured. By default as for C(slurm_gres).
          - If not, the fact C(slurm_hooks_edits) has the edits that are still to be made, as the lines of a diff,
            under the keys C(nvgpufreq), C(health) and C(job_stats).
        type: raw
      slurm_hooks_directory:
        description: Where the scripts go. It has to be the same on every host. By default beside slurm.conf.
        type: path
      slurm_hooks_ready_nodes:
        description:
          - Nodes that get the scripts some other way, such as a shared directory or an image. A host range, a list
            or V(ALL).
          - The hooks stay out of slurm.conf until every other node has the scripts.
        type: list
        elements: str
