---
- name: Install the gpufleet command
  ansible.builtin.import_role:
    name: gpufleet.nvidia.node_tool
  vars:
    node_tool_state: present

- name: Install the units that apply the stored policy
  gpufleet.nvidia._files:
    files:
      - path: "{{ _gpu_config_units }}/gpufleet-apply.service"
        content: "{{ lookup('ansible.builtin.template', 'apply.service.j2') }}"
      - path: "{{ _gpu_config_units }}/gpufleet-apply.path"
        content: "{{ lookup('ansible.builtin.template', 'apply.path.j2') }}"
      - path: "{{ _gpu_config_udev_rule }}"
        content: "{{ lookup('ansible.builtin.template', 'udev.rules.j2') }}"
      - path: "{{ _gpu_config_units }}/gpufleet-correct.service"
        content: "{{ lookup('ansible.builtin.template', 'correct.service.j2') if _gpu_config_timer | bool else omit }}"
      - path: "{{ _gpu_config_units }}/gpufleet-correct.timer"
        content: "{{ lookup('ansible.builtin.template', 'correct.timer.j2') if _gpu_config_timer | bool else omit }}"
      - path: "{{ _gpu_config_drop_in }}"
        content: "{{ _gpu_config_applied.persistenced | default(omit, true) }}"
    units:
      - name: gpufleet-apply.service
        enabled: true
      - name: gpufleet-apply.path
        enabled: true
        started: "{{ omit if gpu_config_image | bool else true }}"
      - name: gpufleet-correct.timer
        enabled: "{{ _gpu_config_timer | bool }}"
        started: "{{ omit if gpu_config_image | bool else _gpu_config_timer | bool }}"
