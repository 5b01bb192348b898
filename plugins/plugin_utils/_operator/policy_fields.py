"""The ClusterPolicy's field names, for OpenShift: there the CRD arrives only with the operator."""

from __future__ import annotations

from .._kubernetes.trees import Tree

SERIES = (26, 7)
_IMAGE = "repository image version imagePullPolicy imagePullSecrets"
_SIDECAR = f"{_IMAGE} args enabled env"
_OPERAND = f"{_SIDECAR} hostNetwork resources"
_PROBE = "failureThreshold initialDelaySeconds periodSeconds successThreshold timeoutSeconds"
_MONITOR = "additionalLabels enabled honorLabels interval relabelings scrapeTimeout"
_VALIDATIONS = ("cuda", "driver", "plugin", "toolkit", "vfioPCI", "vgpuDevices", "vgpuManager")

# The keys of each mapping. What lies under a key that has no line here is not checked.
_KEYS = {
    "ccManager": f"{_OPERAND} defaultMode",
    "cdi": "default enabled nriPluginEnabled",
    "daemonsets": "annotations labels podSecurityContext priorityClassName tolerations updateStrategy",
    "daemonsets.rollingUpdate": "maxUnavailable",
    "dcgm": f"{_OPERAND} hostPort",
    "dcgmExporter": f"{_OPERAND} annotations enablePodLabels enablePodUID hostPID podLabelAllowlistRegex",
    "dcgmExporter.config": "name",
    "dcgmExporter.hpcJobMapping": "directory enabled",
    "dcgmExporter.service": "internalTrafficPolicy type",
    "dcgmExporter.serviceMonitor": _MONITOR,
    "devicePlugin": _OPERAND,
    "devicePlugin.config": "default name",
    "devicePlugin.mps": "root",
    "driver": f"{_OPERAND} kernelModuleType secretEnv useNvidiaDriverCRD useOpenKernelModules usePrecompiled",
    "driver.certConfig": "name",
    "driver.kernelModuleConfig": "name",
    "driver.licensingConfig": "configMapName nlsEnabled secretName",
    **{f"driver.{probe}Probe": _PROBE for probe in ("liveness", "readiness", "startup")},
    "driver.manager": f"{_IMAGE} env",
    "driver.rdma": "enabled useHostMofed",
    "driver.repoConfig": "configMapName",
    "driver.upgradePolicy": "autoUpgrade maxParallelUpgrades maxUnavailable",
    "driver.upgradePolicy.drain": "deleteEmptyDir enable force podSelector timeoutSeconds",
    "driver.upgradePolicy.podDeletion": "deleteEmptyDir force timeoutSeconds",
    "driver.upgradePolicy.waitForCompletion": "podSelector timeoutSeconds",
    "driver.virtualTopology": "config",
    "gdrcopy": _SIDECAR,
    "gds": _SIDECAR,
    "gfd": _OPERAND,
    "hostPaths": "driverInstallDir kubeletRootDir rootFS",
    "kataManager": _OPERAND,
    "kataManager.config": "artifactsDir runtimeClasses",
    "kataSandboxDevicePlugin": _OPERAND,
    "mig": "strategy",
    "migManager": _OPERAND,
    "migManager.config": "default name",
    "migManager.gpuClientsConfig": "name",
    "nodeStatusExporter": _OPERAND,
    "operator": "annotations defaultRuntime labels runtimeClass use_ocp_driver_toolkit",
    "operator.initContainer": _IMAGE,
    "operator.metrics.serviceMonitor": _MONITOR,
    "psa": "enabled",
    "psp": "enabled",
    "sandboxDevicePlugin": _OPERAND,
    "sandboxWorkloads": "defaultWorkload enabled mode",
    "toolkit": f"{_OPERAND} installDir",
    "validator": f"{_IMAGE} args env hostNetwork resources",
    **{f"validator.{name}": "env" for name in _VALIDATIONS},
    "vfioManager": _OPERAND,
    "vfioManager.driverManager": f"{_IMAGE} env",
    "vgpuDeviceManager": _OPERAND,
    "vgpuDeviceManager.config": "default name",
    "vgpuManager": _OPERAND,
    "vgpuManager.driverManager": f"{_IMAGE} env",
    "vgpuManager.kernelModuleConfig": "name",
}
_ENV = {"type": "array", "items": {"properties": {"name": {"type": "string"}, "value": {"type": "string"}}}}
_LEAVES: dict[str, Tree] = {"enabled": {"type": "boolean"}, "version": {"type": "string"}, "env": _ENV}


def known_schema() -> Tree:
    root: Tree = {"type": "object", "properties": {}}
    for path, keys in _KEYS.items():
        node = root
        for key in path.split("."):
            node = node["properties"].setdefault(key, {"type": "object", "properties": {}})
        node["properties"].update({key: _LEAVES.get(key, {}) for key in keys.split()})
    return root
