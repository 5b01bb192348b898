---
- name: Run the site's tasks after the change
  ansible.builtin.include_tasks: "{{ _gpufleet_after_disruption }}"
  when: _gpufleet_after_disruption is truthy

- name: Examine the GPUs
  ansible.builtin.import_tasks: examine.yml

- name: Keep an unhealthy node drained
  gpufleet.nvidia._site:
    event: resume
