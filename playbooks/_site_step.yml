---
# One step of site or remove: the role _gpufleet_step, or the file _gpufleet_tasks of tasks/site/.
- name: Step {{ _gpufleet_step | default('') }}
  hosts: "{{ lookup('ansible.builtin.vars', '_gpufleet_among_' ~ _gpufleet_among | default('passed')) }}"
  strategy: ansible.builtin.linear
  serial: "{{ gpufleet_batch | default('10%', true) if _gpufleet_batched | default(false) else '100%' }}"
  become: true
  gather_facts: false
  vars_files: [vars/site.yml]
  tasks:
    - name: See who takes the step  # noqa: run-once[task]
      gpufleet.nvidia._site:
        event: batch
        name: "{{ _gpufleet_step }}"
        given: {budget: "{{ gpufleet_max_fail_percentage | default(none) }}"}
      register: _gpufleet_batch
      run_once: true

    - name: Take the step
      block:
        - name: Apply the role
          ansible.builtin.include_role:
            name: gpufleet.nvidia.{{ _gpufleet_step }}
          when: _gpufleet_tasks is undefined and inventory_hostname not in _gpufleet_batch.excused

        - name: Run the step's tasks
          ansible.builtin.include_tasks: tasks/site/{{ _gpufleet_tasks }}.yml
          when: _gpufleet_tasks is defined and inventory_hostname not in _gpufleet_batch.excused

        - name: Judge the outcome
          gpufleet.nvidia._site:
            event: end
            name: "{{ _gpufleet_step }}"
          register: _gpufleet_progress
      rescue:
        - name: Note the failure
          gpufleet.nvidia._site:
            event: failure
            name: "{{ _gpufleet_step }}"
          register: _gpufleet_progress

    - name: Set a stopped host aside
      ansible.builtin.import_tasks: tasks/site/set_aside.yml
