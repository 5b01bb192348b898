---
# One step of a run: a role, by default the one of the step's name, or the file _gpufleet_tasks of tasks/.
# A host that fails is rescued, and left out of later steps, because Ansible ends a run when a whole batch has failed.
- name: Step {{ _gpufleet_step | default('') ~ _gpufleet_title | default('') }}
  hosts: "{{ hostvars.localhost._gpufleet_run.hosts[_gpufleet_among | default('passed')] | default(['!all'], true) }}"
  strategy: ansible.builtin.linear
  serial: "{{ hostvars.localhost._gpufleet_run.serial[_gpufleet_among | default('passed')] | default('100%', true) }}"
  become: true
  gather_facts: false
  tasks:
    - name: See who takes the step  # noqa: run-once[task]
      gpufleet.nvidia._rollout:
        operation: admit
        run: "{{ hostvars.localhost._gpufleet_run }}"
        step: "{{ _gpufleet_step }}"
      register: _gpufleet_admission
      run_once: true

    - name: Take the step
      when: inventory_hostname not in _gpufleet_admission.passed_over
      block:
        - name: Apply the role or the tasks
          ansible.builtin.include_tasks: tasks/{{ _gpufleet_tasks | default('role') }}.yml
          vars:
            _gpufleet_may_drain: "{{ inventory_hostname in _gpufleet_admission.may_drain }}"
      rescue:
        - name: Note the failure
          ansible.builtin.set_fact:
            _gpufleet_failure: {admission: "{{ _gpufleet_admission.id }}", result: "{{ ansible_failed_result }}"}

    - name: Read the results  # noqa: run-once[task]
      gpufleet.nvidia._rollout:
        operation: record
        run: "{{ hostvars.localhost._gpufleet_run }}"
        admission: "{{ _gpufleet_admission }}"
        result: "{{ _gpufleet_result | default('') }}"
        note: _gpufleet_failure
      register: _gpufleet_update
      run_once: true

    - name: Keep the run's state
      ansible.builtin.import_tasks: tasks/save.yml
