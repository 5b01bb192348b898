---
all:
  vars:
    scratch: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
    root: "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}/../../.."
    cluster: ["{{ ansible_playbook_python }}", "{{ root }}/extensions/molecule/gpu_operator/cluster.py", "{{ scratch }}"]
    gpu_operator_kubeconfig: "{{ scratch }}/cluster/kubeconfig"
    gpu_operator_helm: "{{ root }}/.cache/kubernetes/bin/helm"
    gpu_operator_chart: "{{ scratch }}/cluster/gpu-operator-v26.7.0.tgz"
    gpu_operator_timeout: 300
    gpu_operator_values:
      dcgmExporter:
        serviceMonitor: {interval: 30s}
    gpu_operator_sharing_profiles:
      four: {time_slicing: 4, rename: true}
    gpu_operator_mig_strategy: mixed
    gpu_operator_nodes:
      node1: {sharing: four}
      node2: {mig: {3g.40gb: 1, 2g.20gb: 2}}
    gpu_operator_counters: [DCGM_FI_DEV_FAN_SPEED]
gpu:
  hosts:
    node1:
  vars:
    simulator_gpus: [a100]
    gpu_config_library_path: /run/nvidia/driver
    gpu_config_drain: kubernetes
    gpu_config_drain_ok: true
    gpu_config_reboot_ok: true
