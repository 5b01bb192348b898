---
argument_specs:
  main:
    short_description: Add a node's GPUs to the site's own Slurm
    description:
      - Apply it to the GPU nodes. It reaches the controllers by delegation, so they need not be in the play.
      - Writes gres.conf and C(Gres=), has C(slurmd -G) check them first, reloads Slurm, and puts the old files back for a
        node that does not register as planned.
      - Sets the facts C(slurm_gres_values) (C(node), C(gres), C(whole_gres), C(gres_types)) and C(slurm_gres_result).
      - The inventory variable C(gpufleet_expected_gpus) is the number of cards that a node must have.
      - A blank value stands for the default.
    options:
      slurm_gres_state:
        description: V(absent) removes the gpu, shard and mps gres of a node whose lines this role wrote.
        type: str
        choices: [present, absent]
        default: present
      slurm_gres_conf:
        description: The slurm.conf. gres.conf lies beside it.
        type: raw
        default: /etc/slurm/slurm.conf
      slurm_gres_prefix:
        description: Where Slurm is installed, if its commands are not on the PATH.
        type: path
      slurm_gres_node_name:
        description: This host's C(NodeName). By default it is found by the host name, or else the inventory name.
        type: str
      slurm_gres_controllers:
        description: The hosts that run slurmctld, the primary first. By default the group C(slurm_controller).
        type: list
        elements: str
      slurm_gres_layout:
        description:
          - V(per_node) for a gres.conf on each node, V(shared) for one with C(NodeName=) lines, or V(configless).
          - V(auto) means configless on a node that has only slurmd's cached copy, and shared where gres.conf names other
            nodes, lies on a network file system or may be served to configless nodes.
        type: raw
        default: auto
      slurm_gres_edit:
        description: Whether to edit slurm.conf. If not, template it from C(slurm_gres_values).
        type: raw
        default: true
      slurm_gres_library_path:
        description: Where libnvidia-ml.so.1 is, if the loader does not find it.
        type: path
      slurm_gres_types:
        description:
          - Maps patterns for the product name, such as V(*A100*), to types. The first match counts.
          - Other cards get Slurm's own type, the name in lower case with underscores. An empty alias means no type.
        type: raw
        default: {}
      slurm_gres_exclude:
        description:
          - The GPUs that Slurm does not get, as a policy's C(gpus) selects them, such as V([8, 9]) or V(name:*T400*).
          - Blank keeps out the cards that the node's configuration already leaves out. V([]) gives Slurm every card.
        type: raw
        default: ""
        version_added: 1.1.0
      slurm_gres_links:
        description: Write C(Links=).
        type: raw
        default: true
      slurm_gres_cores:
        description: Write C(Cores=), where the sockets in slurm.conf are those of the hardware.
        type: raw
        default: true
      slurm_gres_flags:
        description: C(Flags=) for each GPU line, such as V(nvidia_gpu_env). Without it, the flags of the site's lines stay.
        type: str
      slurm_gres_shards_per_gpu:
        description: Shards for each GPU. 0 removes them, and blank leaves the node's as they are.
        type: raw
        default: ""
      slurm_gres_mps_per_gpu:
        description: MPS shares for each GPU, usually 100. 0 removes them, and blank leaves the node's as they are.
        type: raw
        default: ""
      slurm_gres_autodetect:
        description:
          - V(mig) writes a line for each GPU, and uses C(AutoDetect=nvml) only on a node with MIG devices.
          - V(auto) uses AutoDetect wherever C(slurmd -G) shows that it finds the cards.
          - V(nvml) and V(nvidia) require that method, and V(off) uses none.
        type: raw
        default: mig
      slurm_gres_drain_ok:
        description:
          - Consent to drain a node for a change that would end its jobs, such as fewer GPUs or a new type.
          - The extra variable C(gpufleet_drain_ok) overrides it.
        type: raw
        default: false
      slurm_gres_drain_mode:
        description: For C(gpu_config). V(reboot_asap) stages ECC under running jobs and leaves the reboot to Slurm.
        type: raw
        default: wait
      slurm_gres_drain_timeout:
        description: Seconds to wait for jobs to end. After that the node is deferred, and stays drained.
        type: raw
        default: 3600
      slurm_gres_register_timeout:
        description: Seconds to wait for a node to register.
        type: raw
        default: 120
