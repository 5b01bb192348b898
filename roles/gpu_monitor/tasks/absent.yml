---
- name: Remove the service
  gpufleet.nvidia._install:
    files:
      - path: /etc/systemd/system/{{ _gpu_monitor_unit }}
        content: null
    units:
      - name: "{{ _gpu_monitor_unit }}"
        enabled: false
        started: false

- name: Remove the settings, the textfile and the history
  gpufleet.nvidia._monitor:
    state: absent
    keep_history: "{{ gpu_monitor_keep_history }}"
