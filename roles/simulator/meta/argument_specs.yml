---
argument_specs:
  main:
    short_description: Give a test machine simulated NVIDIA GPUs
    description:
      - Builds a C(libnvidia-ml.so.1) that unmodified pynvml loads, and adds device files, C(nvidia-smi) and the command
        C(gpusim). A reboot of the machine reboots the GPUs.
      - It refuses a machine that has a real driver.
    options:
      simulator_state:
        description: V(absent) removes the simulator and its GPUs.
        type: str
        choices: [present, absent]
        default: present
      simulator_gpus:
        description: The board of each GPU, up to 32. Another list or driver gives new GPUs with default settings.
        type: list
        elements: str
        choices: [k80, v100, t4, a100-40gb, a100, h100, h200, l40s, b200, gb200, rtx3090]
        default: [a100, a100]
      simulator_driver:
        description:
          - The driver branch. V(470) lacks newer calls.
          - V(590) and later call application clocks deprecated.
        type: str
        choices: ["470", "535", "575", "580", "590", "595", "610"]
        default: "575"
