---
# Takes the hosts that wait for _gpufleet_step through it, in order.
- name: Take the hosts in batches
  ansible.builtin.import_playbook: step.yml
  vars:
    _gpufleet_among: waiting_for_{{ _gpufleet_step }}

# A node that stays out leaves each later batch one drain fewer. Those left over get batches that fit the room.
- name: Take the hosts that the limit held back
  ansible.builtin.import_playbook: step.yml
  vars:
    _gpufleet_among: waiting_for_{{ _gpufleet_step }}
    _gpufleet_title: ", for the hosts that had to wait"
