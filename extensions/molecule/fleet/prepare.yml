---
- name: Give the nodes GPUs
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator
  tasks:
    # The daemon's stand-in does what the real one does with this flag: it turns persistence off.
    - name: Install stand-ins for nvidia-persistenced and for a scheduler that notes what it finds
      gpufleet.nvidia._install:
        files:
          - path: /usr/bin/nvidia-persistenced
            mode: "0755"
            content: |
              #!/usr/bin/python3
              import sys
              sys.path.insert(0, "/opt/gpusim")
              from gpusim.machine import Machine
              open("/run/persistenced.arguments", "w").write(" ".join(sys.argv[1:]))
              with Machine().edit() as node:
                  for gpu in node.gpus:
                      gpu["persistence"] = "--no-persistence-mode" not in sys.argv
          - path: /lib/systemd/system/nvidia-persistenced.service
            content: |
              [Service]
              Type=oneshot
              RemainAfterExit=yes
              ExecStart=/usr/bin/nvidia-persistenced --user nvpd --no-persistence-mode --verbose
              [Install]
              WantedBy=multi-user.target
          - path: /lib/systemd/system/kubelet.service
            content: |
              [Service]
              Type=oneshot
              ExecStart=/bin/sh -c 'gpusim show > /run/kubelet.saw'
              [Install]
              WantedBy=multi-user.target
        units:
          - {name: nvidia-persistenced.service, enabled: true}
          - {name: kubelet.service, enabled: true}
