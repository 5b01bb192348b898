---
simulator_state: present
simulator_gpus: [a100, a100]
simulator_driver: "575"
