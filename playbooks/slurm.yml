---
- name: Check the target
  ansible.builtin.import_playbook: _preflight.yml

- name: Add the GPUs to Slurm
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.slurm_gres
  tasks:
    - name: Publish the summary
      ansible.builtin.set_stats:
        aggregate: true
        data:
          gpufleet_slurm: "{{ {inventory_hostname: slurm_gres_result} }}"

- name: Give the nodes without GPUs the scripts that slurm.conf will name
  hosts: "{{ groups['slurm_other'] | default([]) or ['!all'] }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Install the scripts
      ansible.builtin.import_tasks: tasks/site/scripts.yml

- name: Add the hooks
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  roles:
    - gpufleet.nvidia.slurm_nvgpufreq
    - gpufleet.nvidia.slurm_health

- name: Bring the other copies of slurm.conf in step
  hosts: "{{ groups['slurm_other'] | default([]) or ['!all'] }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  tasks:
    - name: Follow the controller
      ansible.builtin.import_tasks: tasks/site/copies.yml
