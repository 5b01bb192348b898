---
# A first day with the collection, on simulated GPUs. It reads best with the callback gpufleet.nvidia.summary.
- name: Make a simulated fleet that has drifted
  ansible.builtin.import_playbook: internal/demo_fleet.yml

- name: Tell of the audit
  ansible.builtin.import_playbook: internal/demo_say.yml
  vars:
    _demo_lines: ["1. Three simulated hosts were set up by hand over the years. `audit` shows how they differ."]

- name: Audit the fleet
  ansible.builtin.import_playbook: audit.yml
  vars: {gpufleet_hosts: gpufleet_demo}

- name: Tell of the draft
  ansible.builtin.import_playbook: internal/demo_say.yml
  vars:
    _demo_lines: ["2. `draft_policy` writes down what most of them have."]

- name: Draft a policy
  ansible.builtin.import_playbook: draft_policy.yml
  vars: {gpufleet_hosts: gpufleet_demo}

- name: Take the draft as it is
  hosts: gpufleet_demo
  gather_facts: false
  vars:
    _demo_draft: >-
      {{ gpufleet_report_dir }}/draft/group_vars/{{ _gpufleet_report.stats.gpufleet_draft_policy[inventory_hostname].group }}.yml
  tasks:
    - name: Read the group's variables
      ansible.builtin.include_vars: "{{ _demo_draft }}"

    - name: Show the draft  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ [''] + (lookup('ansible.builtin.file', _demo_draft) | indent(4, true)).splitlines()[1:] }}"
      run_once: true

- name: Tell of the rollout
  ansible.builtin.import_playbook: internal/demo_say.yml
  vars:
    _demo_lines: ["3. `configure` applies the draft. It writes only what differs, and reads that back."]

- name: Configure the fleet
  ansible.builtin.import_playbook: configure.yml
  vars: {gpufleet_hosts: gpufleet_demo, gpufleet_batch: 100%}

- name: Break a GPU, find it and repair it
  ansible.builtin.import_playbook: internal/demo_fault.yml

- name: Tell of the last audit
  ansible.builtin.import_playbook: internal/demo_say.yml
  vars:
    _demo_lines: ["Last, `audit` again. Open its report in a browser."]

- name: Audit the fleet again
  ansible.builtin.import_playbook: audit.yml
  vars: {gpufleet_hosts: gpufleet_demo}

- name: Say what next
  ansible.builtin.import_playbook: internal/demo_say.yml
  vars:
    _demo_lines:
      - "The hosts are still there. Edit the draft, and apply it:"
      - >-
        ansible-playbook gpufleet.nvidia.configure --diff
        -i {{ gpufleet_report_dir }}/inventory.json -i {{ gpufleet_report_dir }}/draft/inventory.yml
