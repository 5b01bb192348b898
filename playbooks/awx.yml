---
- name: Load the job templates, workflows and schedule into AWX
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Load the objects
      gpufleet.nvidia._awx_load:
        inventory: "{{ gpufleet_awx_inventory | default(omit) }}"
        organization: "{{ gpufleet_awx_organization | default(omit) }}"
        credentials: "{{ gpufleet_awx_credentials | default(omit) }}"
        kubernetes_credential: "{{ gpufleet_awx_kubernetes_credential | default(omit) }}"
        scm_url: "{{ gpufleet_awx_scm_url | default(omit) }}"
        scm_branch: "{{ gpufleet_awx_scm_branch | default(omit) }}"
        scm_credential: "{{ gpufleet_awx_scm_credential | default(omit) }}"
        image: "{{ gpufleet_awx_image | default(omit) }}"
      register: _gpufleet_awx

    - name: Show what changed
      ansible.builtin.debug:
        msg: "{{ _gpufleet_awx.changes or 'AWX is up to date.' }}"

    - name: Publish the summary
      ansible.builtin.set_stats:
        data:
          gpufleet_awx: "{{ {inventory_hostname: {'changes': _gpufleet_awx.changes | length}} }}"
