"""A real API server with one GPU node, and the operator's role with a sharing ConfigMap of the site's own."""

from contract.node import role
from support.ansible import run_playbook
from support.operator import program
from support.operator.actors import add_node
from support.operator.charts import build_chart

NAMESPACE = "gpu-operator"
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
RECORD = f"{CONFIG_MAPS}/gpufleet-gpu-operator"


def sharing(replicas):
    resources = f"[{{name: nvidia.com/gpu, replicas: {replicas}}}]"
    return {"any": f"version: v1\nsharing: {{timeSlicing: {{resources: {resources}}}}}\n"}


def prepare(api, folder):
    """Returns the role's variables."""
    add_node(api, "node1", 2)
    api.create("/api/v1/namespaces", NAMESPACE)
    api.create(CONFIG_MAPS, "site-sharing", data=sharing(2))
    return {
        "gpu_operator_kubeconfig": str(api.kubeconfig),
        "gpu_operator_helm": program("helm"),
        "gpu_operator_chart": str(build_chart(folder)),
        "gpu_operator_namespace": NAMESPACE,
        "gpu_operator_wait": False,
        "gpu_operator_disruption_ok": True,
        "gpu_operator_values": {"devicePlugin": {"config": {"name": "site-sharing", "default": "any"}}},
    }


def converge(folder, variables):
    plays = [{"hosts": "localhost", "gather_facts": False, "tasks": [role("gpu_operator")]}]
    return run_playbook(folder, plays, variables=variables, env={"HOME": str(folder)})
