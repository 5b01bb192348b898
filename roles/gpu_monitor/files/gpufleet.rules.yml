---
# Prometheus alerts on the textfile of the gpufleet.nvidia.gpu_monitor role.
groups:
  - name: gpufleet
    rules:
      # These wait for a second check, so that a driver reload pages nobody.
      - alert: GpuHealthFailed
        expr: gpufleet_health_findings{severity="fail"} > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} fails the GPU check {{ $labels.check }}"
          description: "Remedy: {{ $labels.remedy }}. Run `gpufleet health` on the node."

      - alert: GpuHealthWarning
        expr: gpufleet_health_findings{severity="warn", check!="drift"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a warning from the GPU check {{ $labels.check }}"
          description: "Remedy: {{ $labels.remedy }}. Run `gpufleet health` on the node."

      - alert: GpuSettingDrifted
        expr: gpufleet_drift > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.setting }} of a GPU on {{ $labels.instance }} differs from the policy"
          description: Run the playbook gpufleet.nvidia.configure, and find out what changed it.

      - alert: GpuPolicyCannotBeMet
        expr: gpufleet_policy_misses > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Part of the GPU policy of {{ $labels.instance }} cannot be applied"
          description: Run `gpufleet health` on the node.

      - alert: GpuRebootRequired
        expr: gpufleet_reboot_required == 1
        for: 1d
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} has waited a day for the reboot that applies its ECC or MIG mode"
          description: Run the playbook gpufleet.nvidia.configure with gpu_config_reboot_ok.

      - alert: GpuRecorderSilent
        expr: time() - gpufleet_textfile_timestamp_seconds > 3 * gpufleet_textfile_interval_seconds + 120
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The GPU health of {{ $labels.instance }} is out of date"
          description: Run `systemctl status gpufleet-record` on the node. A full disk also stops the textfile.

      - alert: GpuRecorderLeftPaused
        expr: gpufleet_recorder_paused == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "Nothing has watched the GPUs of {{ $labels.instance }} for two hours"
          description: If the driver upgrade is over, run `gpufleet record --resume` on the node.

      - alert: GpuHistoryNotWritten
        expr: gpufleet_recorder_history_ok == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot keep its GPU history"
          description: The disk is full or the size limit is too low. `journalctl -u gpufleet-record` says which.
