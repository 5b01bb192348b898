---
# A driver upgrade from NVIDIA's apt repository. docs/driver-upgrade.md explains it, and has the names for other sources.
#   ansible-playbook -i inventory gpufleet.nvidia.maintain -e @driver-upgrade/vars.yml \
#     -e gpufleet_drain_ok=true -e gpufleet_reboot_ok=true
driver_version: "590.48.01"

# Installed first. It holds every package of the driver at this version, also against unattended upgrades.
driver_pin: nvidia-driver-pinning-{{ driver_version }}
driver_packages:
  - nvidia-open={{ driver_version }}*
# Only for hosts with NVSwitches, which the inventory marks with driver_needs_fabric_manager: true.
driver_fabric_packages:
  - nvidia-fabricmanager={{ driver_version }}*

gpufleet_maintain_id: driver-{{ driver_version }}
gpufleet_maintain_tasks: driver-upgrade/tasks/install.yml
gpufleet_maintain_reboot: true
gpufleet_maintain_verify_tasks: driver-upgrade/tasks/verify.yml
