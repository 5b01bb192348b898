---
argument_specs:
  main:
    short_description: Take a node from a GPU fault back into service
    version_added: 1.1.0
    description:
      - For a node that fails health, or that the health hook has drained. It keeps the evidence, drains the node, and
        climbs from a reset to a reboot, a power cycle and a quarantine until the node passes.
      - Without consent, and in check mode, it only says what it would do.
      - It sets the fact C(gpu_repair_result), with C(status), C(message), C(fault), C(remedy), C(remedies), C(jobs),
        C(evidence) and C(out_of_service).
    options:
      gpufleet_drain_ok:
        description: Consent to take the node out of service, and to wait for its jobs or evict its pods.
        type: raw
        version_added: 1.1.0
      gpufleet_reset_ok:
        description: Consent to reset GPUs.
        type: raw
        version_added: 1.1.0
      gpufleet_reboot_ok:
        description: Consent to a reboot, and to O(gpufleet_power_cycle_tasks).
        type: raw
        version_added: 1.1.0
      gpufleet_power_cycle_tasks:
        description: The full path of a task file that turns the node's power off and on, and waits until it answers again.
        type: raw
        version_added: 1.1.0
      gpufleet_verify:
        description:
          - What the node must pass besides health and the tests that had failed. Blank is V(quick) here.
          - One of V(health), V(quick), V(medium) and V(long).
        type: raw
        version_added: 1.1.0
      gpufleet_release:
        description: Inventory names of nodes to return to service without any verification.
        type: raw
        version_added: 1.1.0
      gpufleet_report_dir:
        description: The folder on the controller under which C(evidence/) is written. Blank is C(gpufleet-report).
        type: raw
        version_added: 1.1.0
      gpu_repair_max_resets:
        description: A board whose fault comes back after this many resets gets a reboot. From 1 to 5.
        type: int
        default: 2
        version_added: 1.1.0
      gpu_repair_max_reboots:
        description: A board whose fault comes back after this many reboots or power cycles is quarantined. From 1 to 5.
        type: int
        default: 2
        version_added: 1.1.0
      gpu_repair_window_days:
        description: The days within which those resets and reboots count.
        type: int
        default: 3
        version_added: 1.1.0
      gpu_repair_bug_report_timeout:
        description: The time limit for C(nvidia-bug-report.sh), as seconds or with a unit, up to V(30m). V(0) leaves it out.
        type: raw
        default: 600
        version_added: 1.1.0
      gpu_repair_condition:
        description: Whether a Kubernetes node has the condition C(GPURepair) until it returns.
        type: bool
        default: true
        version_added: 1.1.0
      gpu_repair_taint:
        description: Whether a Kubernetes node also gets the taint C(gpufleet.nvidia/fault-v1:NoSchedule).
        type: bool
        default: false
        version_added: 1.1.0
