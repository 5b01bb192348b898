---
- name: Start a cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start etcd, the API server and the played operator
      ansible.builtin.command:
        argv: "{{ cluster + ['start'] }}"
        creates: "{{ scratch }}/cluster/up"
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Give the node a driver where the operator keeps it
  hosts: gpu
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.simulator
  tasks:
    - name: Move the library, and bring it to the driver root at each boot
      ansible.builtin.shell: |
        set -eu -o pipefail
        library=$(ldconfig -p | awk '/libnvidia-ml.so.1/ { print $NF }')
        cp --dereference "$library" /opt/libnvidia-ml.so.1
        rm "$(dirname "$library")"/libnvidia-ml.so*
        ldconfig
        echo 'L /run/nvidia/driver/usr/lib64/libnvidia-ml.so.1 - - - - /opt/libnvidia-ml.so.1' > /etc/tmpfiles.d/driver.conf
        systemd-tmpfiles --create driver.conf
      args:
        creates: /etc/tmpfiles.d/driver.conf
        executable: /bin/bash
