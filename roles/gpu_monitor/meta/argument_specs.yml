---
argument_specs:
  main:
    short_description: Record the GPUs' history, and publish health and drift to node_exporter
    description:
      - Runs C(gpufleet record) as C(gpufleet-record.service). It keeps samples, XID and ECC events and ended processes
        in one compressed file a day, for C(gpufleet replay) and M(gpufleet.nvidia.gpu_history_info).
      - It changes no GPU setting. Records of processes need C(accounting) to be on in the GPU policy.
      - The node needs no working driver. The recorder waits for one.
    author: The gpufleet.nvidia maintainers (@gpufleet)
    options:
      gpu_monitor_state:
        description: V(present), or V(absent) to remove the service, its settings, its textfile and the history.
        type: raw
        default: present
      gpu_monitor_interval:
        description: The time between samples, from V(0.1s) to V(1h). A bare number is seconds.
        type: raw
        default: 10s
      gpu_monitor_max_age:
        description: A day's file is removed once all of it is older than this. A bare number is days.
        type: raw
        default: 30d
      gpu_monitor_max_size:
        description: The most that all files may take together. The oldest go first. A bare number is MiB.
        type: raw
        default: 1GiB
      gpu_monitor_directory:
        description: The folder of the history. Each node needs its own.
        type: raw
        default: /var/lib/gpufleet/history
      gpu_monitor_textfile_dir:
        description:
          - The folder that node_exporter's C(--collector.textfile.directory) names. The default is Debian's.
          - V(false) turns the textfile off, and with it the recorder's health checks.
        type: raw
        default: /var/lib/prometheus/node-exporter
      gpu_monitor_textfile_interval:
        description: The time between health checks, from V(0.1s) to V(1h). A bare number is seconds.
        type: raw
        default: 60s
      gpu_monitor_keep_history:
        description: With O(gpu_monitor_state=absent), leave the recorded files where they are.
        type: raw
        default: false
  pause:
    short_description: Have the recorder let go of the GPUs, as a driver upgrade needs
    description:
      - Ends once the recorder has no NVML session. It stays away until the entry point C(resume) or a reboot.
      - On a node without the recorder it does nothing.
    author: The gpufleet.nvidia maintainers (@gpufleet)
    options: {}
  resume:
    short_description: End a pause of the recorder
    description:
      - The recorder attaches to whichever driver is installed by then.
    author: The gpufleet.nvidia maintainers (@gpufleet)
    options: {}
