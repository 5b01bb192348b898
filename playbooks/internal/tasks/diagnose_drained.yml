---
- name: Test the drained node
  ansible.builtin.import_tasks: diagnose.yml

# This name and message become the reason of the quarantine, which has 200 characters in Slurm.
- name: Pass the tests
  vars:
    _gpufleet_fault: "{{ _gpufleet_diagnosis.findings[0] }}"
  ansible.builtin.fail:
    msg: >-
      {{ _gpufleet_fault.check }}{{ '' if _gpufleet_fault.index is none else ' on GPU ' ~ _gpufleet_fault.index }}:
      {{ _gpufleet_fault.summary }}
  when: _gpufleet_diagnosis.status | default('') == 'fail'
