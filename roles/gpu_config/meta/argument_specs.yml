---
argument_specs:
  main:
    short_description: Set NVIDIA GPUs to a policy and keep them so
    description:
      - Applies the policy, stores it once it has applied, and installs what applies it again at boot and after a driver
        reload.
      - It sets the fact C(gpu_config_result), with C(status), C(message), C(changes), C(reboot_required), C(rebooted),
        C(deferred), C(drained), C(jobs) and C(out_of_service).
    options:
      gpu_config_state:
        description: V(absent) removes the stored policy and the units, and leaves the GPUs as they are.
        type: str
        choices: [present, absent]
        default: present
      gpu_config_policy:
        description:
          - The options of M(gpufleet.nvidia.gpu_config), as a mapping.
          - Null or blank applies the policy that the node has stored, if any. An empty mapping removes that.
        type: raw
      gpu_config_host_policy:
        description:
          - What one host adds to O(gpu_config_policy), in the same form. Its settings win, and the others stay.
          - A setting that is null here is left alone on this host. C(gpus) limits the host's own settings to those GPUs.
        type: raw
        version_added: 1.1.0
      gpu_config_persist:
        description: V(false) only applies the policy. It installs nothing, and leaves a stored policy as it is.
        type: bool
        default: true
      gpu_config_image:
        description:
          - V(true) installs the policy and the units into an image, with no need for a GPU or a running systemd.
          - The policy is then checked against boards only when a node boots.
        type: bool
        default: false
      gpu_config_library_path:
        description: Where the driver's library is, if the loader does not find it. The GPU Operator's is V(/run/nvidia/driver).
        type: raw
      gpu_config_driver_wait:
        description: Seconds that a boot waits for a late driver, up to 3600.
        type: int
        default: 120
      gpu_config_timer_minutes:
        description: Correct drift this often, up to 10080. The timer leaves ECC and MIG alone. V(0) is no timer.
        type: int
        default: 0
      gpu_config_reboot_ok:
        description: Consent to one reboot, where a mode is pending.
        type: raw
        default: false
      gpu_config_reboot_timeout:
        description: Seconds to wait for a node to come back.
        type: int
        default: 1800
      gpu_config_drain:
        description: V(slurm) or V(kubernetes). It means the same as O(gpufleet_scheduler), and wins over that.
        type: raw
      gpu_config_drain_ok:
        description: Consent to a drain. Without it, a node with a stated scheduler is neither repartitioned nor rebooted.
        type: raw
        default: false
      gpu_config_before_disruption:
        description:
          - The full path of a task file to run before a reboot or a MIG change, after the drain.
          - It sees the planned changes in C(gpu_config_plan), and may set the fact C(gpu_config_deferred) to call them off.
        type: raw
      gpu_config_after_disruption:
        description: The full path of a task file to run after the change, before the health checks and the return.
        type: raw
      gpufleet_power_limit:
        description: For a survey. Unless it is blank, it replaces the policy's top-level C(power_limit).
        type: raw
      gpufleet_reboot_ok:
        description: For a survey. Unless it is blank, it replaces O(gpu_config_reboot_ok).
        type: raw
      gpufleet_drain_ok:
        description: For a survey. Unless it is blank, it replaces O(gpu_config_drain_ok).
        type: raw
      gpufleet_scheduler:
        description:
          - What drains the node before a reboot or a MIG change. One of V(auto), V(slurm), V(kubernetes) and V(none).
          - Blank is V(auto), which means Slurm in the group C(slurm_node) and Kubernetes in the group C(gpu_operator).
          - Only V(none) reboots a node whose GPUs have jobs.
        type: raw
        version_added: 1.1.0
      gpufleet_drain_timeout:
        description:
          - How long to wait for jobs, as seconds or with a unit, such as V(2h). Then the node is deferred.
          - Unless it is blank, it replaces C(slurm_gres_drain_timeout) and C(gpu_operator_drain_timeout).
        type: raw
        version_added: 1.1.0
      gpufleet_verify:
        description:
          - What a node must pass before it returns. Blank is V(health).
          - V(quick), V(medium) and V(long) add that level of diagnostics.
        type: raw
        version_added: 1.1.0
      gpufleet_release:
        description: Inventory names of nodes to return to service without any verification.
        type: raw
        version_added: 1.1.0
