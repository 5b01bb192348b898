---
node_tool_state: present
node_tool_library_path: "{{ gpu_config_library_path | default(none) }}"
