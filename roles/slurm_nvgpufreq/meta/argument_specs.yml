---
argument_specs:
  main:
    short_description: Let Slurm jobs choose their GPU clocks
    description:
      - Gives the chosen nodes the gres C(nvgpufreq), and keeps their application clocks restricted to root. The
        restriction is lifted for a job that asks for the gres and holds the node exclusively.
      - It edits slurm.conf on the nodes and on the group C(slurm_controller). The options of the role
        C(gpufleet.nvidia.slurm_hooks) say where and how.
    options:
      slurm_nvgpufreq_state:
        description: With V(absent) the gres and the hooks go, whatever O(slurm_nvgpufreq_enabled) says.
        type: str
        choices: [present, absent]
        default: present
      slurm_nvgpufreq_enabled:
        description:
          - Whether this is a chosen node. It is also the consent to drain the node if its clocks cannot be restored.
        type: raw
        default: false
      slurm_nvgpufreq_method:
        description:
          - V(prolog) hooks in through Prolog and Epilog. V(spank) builds a plugin for plugstack.conf, which needs a C
            compiler and Slurm's headers on the node.
        type: raw
        default: prolog
      slurm_nvgpufreq_clock_range:
        description:
          - The graphics clocks in MHz at which a job may have its own GPUs locked with C(--comment=gpufreq=1200), such
            as V(900-1410). This works on every driver. Blank or V(off) refuses all such requests.
        type: raw
        default: ""
        version_added: 1.1.0
