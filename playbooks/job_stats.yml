---
# What one Slurm job used on all its nodes, or what all jobs did. docs/jobs.md describes it.
- name: Check the target
  ansible.builtin.import_playbook: internal/target.yml

- name: Read the records of jobs
  hosts: "{{ gpufleet_hosts | default('gpu', true) }}"
  strategy: ansible.builtin.linear
  become: true
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Check the job and the times  # noqa: run-once[task]
      gpufleet.nvidia._job_report:
        job: "{{ gpufleet_job | default('') }}"
        begin: "{{ gpufleet_since | default('') }}"
        end: "{{ gpufleet_until | default('') }}"
      register: _gpufleet_asked
      run_once: true

    - name: Read the records
      gpufleet.nvidia._job_stats:
        job: "{{ _gpufleet_asked.question.job }}"
        begin: "{{ _gpufleet_asked.question.begin }}"
        end: "{{ _gpufleet_asked.question.end }}"
      register: _gpufleet_jobs
      failed_when: false

    - name: Write the report  # noqa: run-once[task]
      gpufleet.nvidia._job_report:
        question: "{{ _gpufleet_asked.question }}"
        register_name: _gpufleet_jobs
        dest: "{{ gpufleet_report_dir | default('') }}"
      register: _gpufleet_job_report
      run_once: true

    - name: Start the summary
      ansible.builtin.import_tasks: internal/tasks/start.yml
      vars:
        _gpufleet_playbook: job_stats
        _gpufleet_results: {read: _gpufleet_jobs}
        _gpufleet_options: {lines: "{{ _gpufleet_job_report.lines }}"}

- name: Report
  ansible.builtin.import_playbook: internal/report.yml
