---
argument_specs:
  main:
    short_description: Install genv for all users of a shared GPU machine
    description:
      - Installs a pinned genv in its own virtual environment, sets up bash and the state folder, and adds C(genv pick) and C(genv run).
      - Enforces genv's rules and serves its metrics, as services, if asked to.
      - A blank value stands for the default.
    options:
      genv_state:
        description: V(present), or V(absent) to remove everything but a state folder that is in use or damaged.
        type: raw
        default: present
      genv_version:
        description: The exact version of genv.
        type: raw
        default: 1.4.3
      genv_python:
        description: The Python that genv runs on. By default the one that Ansible uses on the node.
        type: path
      genv_index_url:
        description: The package index. By default the one that pip is set up with on the node.
        type: str
      genv_wheel_dir:
        description:
          - A folder on the controller with wheels of genv, psutil, prometheus-client, setuptools below 80.9 and pip.
          - With it no index is used.
        type: path
      genv_tmpdir:
        description: The state folder, E(GENV_TMPDIR). It can change only while no GPU is attached.
        type: raw
        default: /var/tmp/genv
      genv_group:
        description: An existing group whose members alone may use genv. By default everyone may.
        type: str
      genv_ssh_accept_env:
        description: Adds C(AcceptEnv GENV_*) to sshd's settings. Without it C(genv remote activate) reserves nothing.
        type: raw
        default: false
        version_added: 1.1.0
      genv_bypass:
        description: Sets E(GENV_BYPASS), which makes the C(nvidia-smi) and C(docker) shims change nothing.
        type: raw
        default: false
      genv_terminate_processes:
        description: V(false) sets E(GENV_TERMINATE_PROCESSES) to 0, so that the enforcer only says what it would end.
        type: raw
        default: true
      genv_preactivate:
        description: Sets E(GENV_PREACTIVATE), which starts every interactive bash in an environment.
        type: raw
        default: false
      genv_preactivate_gpus:
        description: How many GPUs such an environment attaches. By default none.
        type: raw
      genv_preactivate_prompt:
        description: Whether such an environment changes the prompt.
        type: raw
        default: true
      genv_preactivate_environment_name:
        description: The name of such an environment.
        type: str
      genv_environment:
        description: Other C(GENV_*) variables for shells and services, such as the simulator's C(GENV_MOCK_*).
        type: raw
        default: {}
      genv_enforce:
        description:
          - Runs the enforcer as root. It ends the processes that break the rules below.
          - Needs O(genv_group) or O(genv_enforce_trust_all_users).
        type: raw
        default: false
      genv_enforce_trust_all_users:
        description: Consent to run that service although every user can write the state, and so can have others' jobs ended.
        type: raw
        default: false
      genv_enforce_interval:
        description: Seconds between two checks.
        type: raw
        default: 10
      genv_enforce_env_devices:
        description: End processes that use a GPU which their environment has not attached.
        type: raw
        default: true
      genv_enforce_env_memory:
        description: End processes of an environment that uses more than its C(--gpu-memory).
        type: raw
        default: true
      genv_enforce_non_env_processes:
        description: End GPU processes that run in no environment.
        type: raw
        default: false
      genv_enforce_max_devices_per_user:
        description: How many GPUs a user may attach. More are refused, and any that a user has all the same are taken, idle ones first.
        type: raw
      genv_enforce_max_devices_for_user:
        description: That quota for single users, as a mapping from name to number.
        type: raw
        default: {}
      genv_monitor:
        description: Serves genv's Prometheus metrics, without privileges.
        type: raw
        default: false
      genv_monitor_address:
        description: The address it listens on. It has no authentication, and its metrics name users.
        type: raw
        default: 127.0.0.1
      genv_monitor_port:
        description: The port it listens on, from 1024.
        type: raw
        default: 8000
      genv_monitor_interval:
        description: Seconds between two collections.
        type: raw
        default: 10
