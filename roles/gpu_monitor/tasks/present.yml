---
- name: Check and store the settings
  gpufleet.nvidia._monitor:
    state: present
    settings:
      interval: "{{ gpu_monitor_interval }}"
      max_age: "{{ gpu_monitor_max_age }}"
      max_size: "{{ gpu_monitor_max_size }}"
      directory: "{{ gpu_monitor_directory }}"
      textfile_dir: "{{ gpu_monitor_textfile_dir }}"
      textfile_interval: "{{ gpu_monitor_textfile_interval }}"
  register: _gpu_monitor_settings

- name: Install gpufleet
  ansible.builtin.include_role:
    name: gpufleet.nvidia.node_tool

- name: Run the recorder as a service
  gpufleet.nvidia._install:
    files:
      - path: /etc/systemd/system/{{ _gpu_monitor_unit }}
        content: "{{ lookup('ansible.builtin.file', _gpu_monitor_unit, rstrip=false) }}"
        mode: "0644"
    units:
      - name: "{{ _gpu_monitor_unit }}"
        enabled: true
        started: true
        restart: "{{ _gpu_monitor_settings is changed or _gpu_monitor_settings.outdated or node_tool_changed | bool }}"

- name: Remove the textfile from its former folder
  ansible.builtin.file:
    path: "{{ _gpu_monitor_settings.stale_textfile }}"
    state: absent
  when: _gpu_monitor_settings.stale_textfile is truthy
