---
argument_specs:
  main:
    short_description: Install the gpufleet command
    description:
      - Installs C(/usr/local/bin/gpufleet), a zipapp of this collection's node code and the controller's pynvml, for
        what runs without Ansible. The other roles include this one.
      - It sets the fact C(node_tool_changed).
    options:
      node_tool_state:
        description: V(absent) removes the command. That is refused while another role's units or hooks still use it.
        type: str
        choices: [present, absent]
        default: present
      node_tool_library_path:
        description: Where the driver's library is, if the loader does not find it. By default C(gpu_config_library_path).
        type: raw
      gpufleet_expected_gpus:
        description: How many GPUs the node should have. Health checks on the node fail with fewer.
        type: raw
      gpufleet_health:
        description: Options of M(gpufleet.nvidia.gpu_health_info), for the health checks that run on the node.
        type: raw
