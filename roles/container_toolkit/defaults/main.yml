---
container_toolkit_state: present

container_toolkit_version: 1.20.0
container_toolkit_manage_repository: true
container_toolkit_repository: https://nvidia.github.io/libnvidia-container
container_toolkit_key_url: ""

container_toolkit_runtimes: [docker]
container_toolkit_default_runtime:
container_toolkit_restart_ok: false

container_toolkit_docker_config: /etc/docker/daemon.json
container_toolkit_containerd_config: /etc/containerd/config.toml
container_toolkit_containerd_drop_in: /etc/containerd/conf.d/99-nvidia.toml
container_toolkit_crio_config: /etc/crio/crio.conf
container_toolkit_crio_drop_in: /etc/crio/crio.conf.d/99-nvidia.toml
