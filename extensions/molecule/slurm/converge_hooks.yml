---
- name: Add the hooks
  hosts: gpu
  become: true
  gather_facts: false
  vars_files:
    - hooks/vars.yml
  roles:
    - gpufleet.nvidia.slurm_nvgpufreq
    - gpufleet.nvidia.slurm_health
    - gpufleet.nvidia.slurm_job_stats
