---
- name: Check the target
  ansible.builtin.import_playbook: _preflight.yml

# Apart from the rollout, because Ansible ends a run in which a whole batch is unreachable.
- name: Find the hosts that answer
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  become: false
  gather_facts: false
  tasks:
    - name: Connect
      ansible.builtin.raw: "true"
      register: _gpufleet_probe
      check_mode: false
      changed_when: false
      failed_when: false
      ignore_unreachable: true

    - name: Forget any earlier rollout of this run
      ansible.builtin.set_fact:
        _gpufleet_stage: null

- name: Configure the GPUs, in batches
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  serial: "{{ gpufleet_batch | default('10%', true) }}"
  become: true
  gather_facts: false
  tasks:
    # Ansible's own max_fail_percentage counts within a batch, and would end the run before its summary.
    - name: Check the failure budget  # noqa: run-once[task]
      gpufleet.nvidia._fleet:
        question: budget
        value: "{{ gpufleet_max_fail_percentage | default('') }}"
      register: _gpufleet_budget
      run_once: true

    - name: Configure the host
      when: _gpufleet_probe is not unreachable and not _gpufleet_budget.spent
      block:
        - name: Note the start
          ansible.builtin.set_fact:
            _gpufleet_stage: started

        - name: Apply the policy
          ansible.builtin.include_role:
            name: gpufleet.nvidia.gpu_config

        - name: Note the end
          ansible.builtin.set_fact:
            _gpufleet_stage: done
      rescue:
        - name: Note the failure
          ansible.builtin.set_fact:
            _gpufleet_error: "{{ ansible_failed_result.msg | default('The task failed.') }}"

- name: Report
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  tasks:
    - name: Report
      ansible.builtin.import_tasks: tasks/summary.yml
      vars:
        _gpufleet_playbook: configure
        _gpufleet_stats_key: gpufleet_configure
