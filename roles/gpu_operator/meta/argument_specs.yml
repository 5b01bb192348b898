---
# A type is raw where Ansible would refuse a blank or null value, which acts as the default.
# The role checks each value itself.
argument_specs:
  main:
    short_description: Install and configure the NVIDIA GPU Operator on Kubernetes or OpenShift
    description:
      - Installs the operator, with GPU sharing, MIG and metrics as checked variables. It acts from the controller.
      - Sets the fact C(gpu_operator_result), whose C(resources) are the names that pods ask for.
    author: The gpufleet.nvidia maintainers (@gpufleet)
    options:
      gpu_operator_state:
        description: >-
          V(present), V(absent), or V(rendered), which writes manifests to O(gpu_operator_output_dir) and needs no
          cluster.
        type: raw
        default: present
      gpu_operator_platform:
        description: V(kubernetes) installs with Helm, and V(openshift) with OLM.
        type: raw
        default: kubernetes
      gpu_operator_version:
        description: The operator's release. It must be that of the chart.
        type: raw
        default: v26.7.0
      gpu_operator_kubeconfig:
        description: >-
          A kubeconfig file on the controller. Unset, E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG) or C(~/.kube/config) is
          used.
        type: path
      gpu_operator_context:
        description: The context in the kubeconfig, in place of its current one.
        type: str
      gpu_operator_namespace:
        description: >-
          The operator's namespace. Unset, it is that of an installed operator, or else V(gpu-operator)
          (V(nvidia-gpu-operator) on OpenShift).
        type: str
      gpu_operator_release:
        description: >-
          The name of the Helm release. Unset, it is that of an installed operator, or else V(gpu-operator).
        type: str
      gpu_operator_chart:
        description: >-
          The chart's name in O(gpu_operator_chart_repo); or its URL, its C(repository/name) as known to Helm, or the
          path of its archive or folder on the controller.
        type: raw
        default: gpu-operator
      gpu_operator_chart_repo:
        description: A Helm repository or a mirror, as an C(https) or C(oci) URL.
        type: raw
        default: https://helm.ngc.nvidia.com/nvidia
      gpu_operator_helm:
        description: The Helm program, version 3 or 4.
        type: raw
        default: helm
      gpu_operator_channel:
        description: >-
          OpenShift only. The OLM channel. Unset, it is the one named after the version's series, or else the
          package's default.
        type: str
      gpu_operator_catalog:
        description: OpenShift only. The catalog source that has the operator.
        type: raw
        default: certified-operators
      gpu_operator_nfd_catalog:
        description: OpenShift only. The catalog source that has NFD.
        type: raw
        default: redhat-operators
      gpu_operator_output_dir:
        description: The folder on the controller for V(rendered).
        type: path
      gpu_operator_presets:
        description: >-
          A list of any of V(preinstalled_driver), V(preinstalled_toolkit), V(preinstalled_nfd), and one of V(k3s),
          V(rke2), V(microk8s).
        type: raw
        default: []
      gpu_operator_values:
        description: >-
          A mapping of further chart values, laid over the presets. On OpenShift these are fields of the
          ClusterPolicy's spec. An unknown key is refused.
        type: raw
        default: {}
      gpu_operator_sharing_profiles:
        description: >-
          Profiles by name. Each has C(time_slicing) or C(mps) with the number of replicas (for time-slicing also a
          mapping from C(gpu) or a MIG profile to that number), and optionally C(rename) and C(one_per_container). An
          empty mapping gives whole GPUs.
        type: raw
        default: {}
      gpu_operator_sharing_default:
        description: The profile of each node that names none. Unset, those nodes do not share.
        type: str
      gpu_operator_mig_strategy:
        description: V(none), V(single) or V(mixed). Unset, it is the operator's default, V(single).
        type: str
      gpu_operator_mig_layouts:
        description: >-
          Layouts by name. Each is written as a policy's C(mig) key, or is a list of mappings with C(gpus) (indices,
          V(all) or V(rest)) and C(mig).
        type: raw
        default: {}
      gpu_operator_nodes:
        description: >-
          A mapping from a node's name to C(sharing), the name of a profile; C(mig), a layout or the name of one; and
          C(mig_strategy), where it is not the cluster's.
        type: raw
        default: {}
      gpu_operator_counters:
        description: >-
          A list of DCGM fields for the exporter. Each is a name, which gives a gauge, or a mapping with C(name),
          C(type) and C(help).
        type: raw
        default: []
      gpu_operator_counters_mode:
        description: Whether the counters V(extend) the default ones or V(replace) them.
        type: raw
        default: extend
      gpu_operator_service_monitor:
        description: >-
          Whether the exporter has a ServiceMonitor. With V(true), a cluster without that CRD is refused. Unset, it
          has one where the CRD exists.
        type: raw
      gpu_operator_service_monitor_labels:
        description: A mapping of labels by which your Prometheus selects the ServiceMonitor.
        type: raw
        default: {}
      gpu_operator_dashboard:
        description: Whether to add the dashboard, for Grafana's sidecar or the OpenShift console.
        type: raw
        default: true
      gpu_operator_dashboard_namespace:
        description: >-
          Where Grafana looks for dashboards, if not in the operator's namespace. On OpenShift, setting it adds the
          Grafana dashboard to the console's.
        type: str
      gpu_operator_wait:
        description: Whether to wait until the operator is ready and the nodes offer the expected resources.
        type: raw
        default: true
      gpu_operator_timeout:
        description: The seconds that a wait may go without progress.
        type: raw
        default: 1200
      gpu_operator_min_nodes:
        description: How many GPU nodes there must be. Use V(0) for a cluster that scales to none.
        type: raw
        default: 1
      gpu_operator_disruption_ok:
        description: >-
          Consent to what can end GPU jobs. That is a change to the installed driver or toolkit; and, while pods hold
          the GPUs concerned, a change of MIG or MPS, or removal. It is also consent to an install that removes a
          node's MIG layout. Turning C(autoUpgrade) off needs none.
        type: raw
        default: false
      gpu_operator_overwrite_ok:
        description: >-
          Consent to drop settings of an operator that was installed by other means, when the role first adopts it.
        type: raw
        default: false
      gpu_operator_node_name:
        description: For maintenance, this host's name in the cluster. Unset, it is the inventory name.
        type: str
      gpu_operator_drain_timeout:
        description: >-
          For maintenance, the seconds to wait for pods to leave, unless C(gpufleet_drain_timeout) is set; and
          afterwards for the node to offer its GPUs.
        type: raw
        default: 600
      gpu_operator_drain_force:
        description: >-
          For maintenance, consent to evict pods that have no controller, or data in an C(emptyDir) on disk.
        type: raw
        default: false
      gpu_operator_drain_wait_for_jobs:
        description: >-
          For maintenance, whether pods that run to completion, and pods without a controller, are left to finish on
          the cordoned node. If they outlast the timeout, the node is deferred.
        version_added: 1.1.0
        type: raw
        default: false
