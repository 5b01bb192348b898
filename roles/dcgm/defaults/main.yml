---
dcgm_state: present

dcgm_version: ""
dcgm_cuda: ""
dcgm_manage_repository: true
dcgm_repository: ""
dcgm_key_url: ""

dcgm_exporter: true
dcgm_exporter_version: ""
dcgm_exporter_address: ":9400"
dcgm_counters: []
dcgm_counters_mode: extend
dcgm_dashboard_file: ""
