---
argument_specs:
  main:
    short_description: Install the NVIDIA Container Toolkit and add it to the container runtimes
    description:
      - Installs the toolkit's four packages at one pinned version, from NVIDIA's repository or a mirror.
      - Runs C(nvidia-ctk) on a staged copy of each runtime's configuration, and checks the result before it is written.
      - Sets the fact C(container_toolkit_restart_required) to the units that still run with their old configuration.
      - A blank value stands for the default, except for the state.
    options:
      container_toolkit_state:
        description:
          - V(absent) takes the runtime out again, and removes the packages, the repository and the pin.
          - A runtime C(nvidia) that your own files define stays, and so do the packages that it needs.
        type: str
        choices: [present, absent]
        default: present
      container_toolkit_version:
        description: The version of all four packages, 1.18.0 or later. A newer one that is installed is downgraded.
        type: raw
        default: 1.20.0
      container_toolkit_manage_repository:
        description: V(false) adds no repository, for hosts that get the packages from one they already have.
        type: raw
        default: true
      container_toolkit_repository:
        description: NVIDIA's repository or a mirror of it. This is the URL above C(stable/deb) and C(stable/rpm).
        type: raw
        default: https://nvidia.github.io/libnvidia-container
      container_toolkit_key_url:
        description: The ASCII-armoured key that signs the repository. By default C(gpgkey) in the repository.
        type: str
      container_toolkit_runtimes:
        description:
          - Any of V(docker), V(containerd), V(crio) and V(cdi). An empty list installs only the packages.
          - V(cdi) writes the CDI specification, and turns CDI on in Docker and containerd if they are listed.
          - What the role did to a runtime is undone when that runtime leaves the list.
        type: raw
        default: [docker]
      container_toolkit_default_runtime:
        description: Whether C(nvidia) is the default runtime. Unset leaves that as it is.
        type: raw
      container_toolkit_restart_ok:
        description: Consent to restart a runtime whose configuration changed. A restart can stop its containers.
        type: raw
        default: false
      container_toolkit_docker_config:
        description: Docker's configuration file.
        type: raw
        default: /etc/docker/daemon.json
      container_toolkit_containerd_config:
        description: The main configuration file of containerd.
        type: raw
        default: /etc/containerd/config.toml
      container_toolkit_containerd_drop_in:
        description: The drop-in to write for containerd. It is added to C(imports) unless a pattern there covers it.
        type: raw
        default: /etc/containerd/conf.d/99-nvidia.toml
      container_toolkit_crio_config:
        description: The main configuration file of CRI-O. It is only read.
        type: raw
        default: /etc/crio/crio.conf
      container_toolkit_crio_drop_in:
        description: The drop-in to write for CRI-O, in the folder that CRI-O reads.
        type: raw
        default: /etc/crio/crio.conf.d/99-nvidia.toml
