"""A user's job: tries to set every GPU's lowest application clocks, and prints what came of it."""

import json
import os
import sys
from pathlib import Path

sys.path.append("/usr/local/bin/gpufleet")  # The only pynvml on a guest.
import pynvml

pynvml.nvmlInit()
results = []
for index in range(pynvml.nvmlDeviceGetCount()):
    gpu = pynvml.nvmlDeviceGetHandleByIndex(index)
    memory = max(pynvml.nvmlDeviceGetSupportedMemoryClocks(gpu))
    try:
        pynvml.nvmlDeviceSetApplicationsClocks(
            gpu, memory, min(pynvml.nvmlDeviceGetSupportedGraphicsClocks(gpu, memory))
        )
        results.append("set")
    except pynvml.NVMLError_NoPermission:
        results.append("denied")
run = Path("/var/run/nvgpufreq.run")
outcome = json.loads(run.read_text())["outcome"] if run.exists() else None
print(json.dumps({"job": os.environ["SLURM_JOB_ID"], "uid": os.getuid(), "gpus": results, "outcome": outcome}))
