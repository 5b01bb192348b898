---
- name: Break a GPU
  hosts: gpufleet_demo:&train2
  gather_facts: false
  tasks:
    - name: Make its memory flip a bit
      ansible.builtin.command:
        argv: ["{{ ansible_python_interpreter | dirname }}/bin/gpusim", fault, bad_memory, --gpu=1, --cured-by=reset]
      changed_when: true
      when: simulator_cuda | bool

    - name: Say that this part is left out
      ansible.builtin.debug:
        msg: ["", "The simulator needs a C compiler (cc) to run diagnostics, so the fault and its repair are left out."]
      when: not simulator_cuda | bool

- name: Tell of the fault
  ansible.builtin.import_playbook: demo_say.yml
  vars:
    _demo_lines: ["4. A GPU of train2 gets a bad memory cell. No counter shows that, so `health` passes."]
  when: simulator_cuda | bool

- name: Check its health
  ansible.builtin.import_playbook: ../health.yml
  vars: {gpufleet_hosts: "gpufleet_demo:&train2"}
  when: simulator_cuda | bool

# The playbook diagnose would fail this host, and with it the demo.
- name: Load its GPUs
  hosts: gpufleet_demo:&train2
  gather_facts: false
  tasks:
    - name: Find the fault
      when: simulator_cuda | bool
      block:
        - name: Run the test
          gpufleet.nvidia.gpu_diagnostics:
            gpus: 1
            tests: memory
          register: _demo_diagnosis
          failed_when: _demo_diagnosis.status != 'fail'

        - name: Show the finding
          ansible.builtin.debug:
            msg:
              - ""
              - 5. Diagnostics write patterns to the GPU's memory, and read them back.
              - "{{ _demo_diagnosis.findings[0].message }}"
              - ""
              - 6. `repair` keeps the evidence, resets the GPU, applies the policy and runs that test again.

- name: Repair it
  ansible.builtin.import_playbook: ../repair.yml
  vars: {gpufleet_hosts: "gpufleet_demo:&train2", gpufleet_reset_ok: true, gpufleet_reboot_ok: false}
