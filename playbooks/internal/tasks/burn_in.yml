---
- name: Wait for the burn-in
  ansible.builtin.async_status:
    jid: "{{ _gpufleet_diagnosis.ansible_job_id }}"
  register: _gpufleet_burn_in
  until: _gpufleet_burn_in.finished | default(true) is truthy
  retries: "{{ _gpufleet_plan.tests.limit // _gpufleet_plan.tests.pause }}"
  delay: "{{ _gpufleet_plan.tests.pause }}"

- name: Remove its file
  ansible.builtin.async_status:
    jid: "{{ _gpufleet_diagnosis.ansible_job_id }}"
    mode: cleanup

- name: Keep its result
  ansible.builtin.set_fact:
    _gpufleet_diagnosis: "{{ _gpufleet_burn_in }}"
