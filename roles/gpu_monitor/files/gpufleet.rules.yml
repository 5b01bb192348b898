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
        expr: >-
          gpufleet_health_findings{severity="warn",
          check!~"drift|expected|repeat_offender|infiniband|nvlink_errors|pcie_errors"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a warning from the GPU check {{ $labels.check }}"
          description: "Remedy: {{ $labels.remedy }}. Run `gpufleet health` on the node."

      - alert: GpuLinkDegraded
        expr: gpufleet_health_findings{severity="warn", check=~"infiniband|nvlink_errors|pcie_errors"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A link of {{ $labels.instance }} is down, slow or has errors ({{ $labels.check }})"
          description: Run `gpufleet health` on the node, and check the cable, riser or bridge that it names.

      - alert: GpuRepeatOffender
        expr: >-
          gpufleet_health_findings{severity="warn", check="repeat_offender"}
          * on (instance, uuid) group_left (serial) gpufleet_board_info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The board {{ $labels.serial }} in {{ $labels.instance }} fails again and again"
          description: "`gpufleet ledger` on the node lists its faults for the vendor."

      - alert: GpuNotAsExpected
        expr: gpufleet_health_findings{severity="warn", check="expected"} > 0
        for: 1d
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} has had an unexpected driver, model or VBIOS for a day"
          description: Run `gpufleet health` on the node.

      - alert: GpuCheckCannotBeMade
        expr: gpufleet_health_check_errors > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The GPU check {{ $labels.check }} has had no answer on {{ $labels.instance }} for an hour"
          description: Maintenance will not return this node to service. Run `gpufleet health` on it.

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

      - alert: GpuNodeOutOfService
        expr: max without (owner, phase) (gpufleet_maintenance) == 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "gpufleet has had {{ $labels.instance }} out of service for a day"
          description: Run `gpufleet status` on the node. It says who took it out, and why it stays out.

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

      - alert: GenvServiceDown
        expr: >-
          avg_over_time(gpufleet_genv_service_up[10m]) < 0.5
          unless ignoring(service) gpufleet_out_of_service == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "genv's service {{ $labels.service }} is down on {{ $labels.instance }}"
          description: "`journalctl -u gpufleet-genv-{{ $labels.service }}` says why."
