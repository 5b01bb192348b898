---
- name: Install or remove the gpufleet command
  gpufleet.nvidia._node_tool:
    state: "{{ node_tool_state }}"
    expected_gpus: "{{ gpufleet_expected_gpus | default(omit) }}"
    health: "{{ gpufleet_health | default(omit) }}"
    library_path: "{{ node_tool_library_path | default(omit, true) }}"
