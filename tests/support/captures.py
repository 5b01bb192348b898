"""The captures of real machines in the outside test data, and a plain way to see NVML's answers."""

import pynvml as nvml

from support import shared_data

_EXPORTER = "nvidia_gpu_exporter/linux-x86_64__nvidia-"
CAPTURES = {
    "a10": "gpud/nvidia-smi-query.535.129.03.out.0.valid.a10",
    "rtx4090": "gpud/nvidia-smi-query.535.154.05.out.0.valid.4090",
    "h100-braked": "gpud/nvidia-smi-query.535.183.01.out.0.valid",
    "a100-40gb": "k8s-test-infra/qx-a100.xml",
    "b200": "k8s-test-infra/qx-b200.xml",
    "gb200": "k8s-test-infra/qx-gb200.xml",
    "h100": "k8s-test-infra/qx-h100.xml",
    "l40s-x8": "k8s-test-infra/qx-l40s.xml",
    "t4": "k8s-test-infra/qx-t4.xml",
    "rtx2080": f"{_EXPORTER}geforce-rtx-2080-super__595.71.05.txt",
    "h100-single": f"{_EXPORTER}h100-80gb-hbm3__590.48.01.txt",
    "h100-mig": f"{_EXPORTER}h100-mig__590.48.01.txt",
    "h200": f"{_EXPORTER}h200__590.48.01.txt",
    "l40s-busy": f"{_EXPORTER}l40s__595.80.txt",
    "a100-mig": "telegraf/a100-sxm4-v12.xml",
    "gtx1660": "telegraf/gtx-1660-ti.xml",
    "p2000": "telegraf/quadro-p2000-v12.xml",
    "rtx3090": "telegraf/rtx-3090-v12.xml",
    "t4-515": "telegraf/tesla-t4.xml",
}
CUT_OFF = "gpud/nvidia-smi-query.535.183.01.out.0.invalid"

_MEMBERS = {1: "uiVal", 3: "ullVal", 5: "siVal"}


def capture(name):
    """The path of a capture. `make_host(f"@{capture(name)}")` makes a host from it."""
    return shared_data("captures", CAPTURES[name])


def status(function, *args):
    """The NVML error of a call, or 0."""
    try:
        function(*args)
    except nvml.NVMLError as error:
        return error.value
    return 0


def field(gpu, number, scope=0):
    (answer,) = nvml.nvmlDeviceGetFieldValues(gpu, [(number, scope)])
    if answer.nvmlReturn:
        raise nvml.NVMLError(answer.nvmlReturn)
    return getattr(answer.value, _MEMBERS[answer.valueType])
