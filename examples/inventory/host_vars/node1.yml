---
# A job that has this node to itself may set its clocks.
slurm_nvgpufreq_enabled: true
