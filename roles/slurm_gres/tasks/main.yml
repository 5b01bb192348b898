---
- name: Check the inventory
  ansible.builtin.import_tasks: preflight.yml

- name: Plan the gres
  ansible.builtin.import_tasks: plan.yml

- name: Empty the node, where the change could end its jobs
  ansible.builtin.include_tasks: drain_and_wait.yml
  when: _slurm_gres_plan.impact is truthy

- name: Put the plans into effect
  block:
    - name: Gather the plans
      ansible.builtin.import_tasks: gather.yml

    - name: Write the files
      ansible.builtin.import_tasks: write.yml

    - name: Have Slurm take them up
      ansible.builtin.include_tasks: activate.yml
      when: _slurm_gres_any_pending and not ansible_check_mode
  always:
    # Or a later use of this role on other hosts would count this one in.
    - name: Withdraw from the batch
      ansible.builtin.set_fact:
        _slurm_gres_part: {}

- name: Report the outcome
  ansible.builtin.import_tasks: report.yml
