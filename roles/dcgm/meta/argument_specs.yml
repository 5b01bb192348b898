---
argument_specs:
  main:
    short_description: Install and start DCGM and DCGM Exporter on hosts without Kubernetes
    version_added: 1.1.0
    description:
      - Installs DCGM 4 for the host's driver, from NVIDIA's CUDA repository or a mirror.
      - Starts the host engine and the exporter, and fails unless both answer.
      - A blank value stands for the default, except for the state.
    options:
      dcgm_state:
        description: V(absent) removes the repository, the exporter's configuration and the packages that the role installed.
        type: str
        choices: [present, absent]
        default: present
      dcgm_version:
        description: A version of DCGM such as V(4.5.3). By default the installed one, or else the newest.
        type: raw
      dcgm_cuda:
        description: The release of CUDA whose packages to install, such as V(12). By default that of the driver.
        type: raw
      dcgm_manage_repository:
        description: V(false) adds no repository, for hosts that get the packages from one they already have.
        type: raw
        default: true
      dcgm_repository:
        description: The URL of a mirror's folder for this system and architecture. By default NVIDIA's.
        type: raw
      dcgm_key_url:
        description: The ASCII-armoured key that signs the repository. By default NVIDIA's, in that folder.
        type: raw
      dcgm_exporter:
        description: Whether to install and run DCGM Exporter.
        type: raw
        default: true
      dcgm_exporter_version:
        description: A version of the exporter such as V(4.8.2). NVIDIA pairs each with one version of DCGM.
        type: raw
      dcgm_exporter_address:
        description: Where the exporter listens, as a port or as an address and a port.
        type: raw
        default: ":9400"
      dcgm_counters:
        description: >-
          A list of DCGM fields for the exporter. Each is a name, which gives a gauge, or a mapping with C(name),
          C(type) and C(help).
        type: raw
        default: []
      dcgm_counters_mode:
        description: Whether the counters V(extend) the default ones or V(replace) them.
        type: raw
        default: extend
      dcgm_dashboard_file:
        description: A file on the controller into which to write the dashboard for Grafana.
        type: raw
