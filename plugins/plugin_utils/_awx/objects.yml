---
# What the playbook gpufleet.nvidia.awx loads. docs/awx.md describes it.
#   fields   AWX's own fields. Every load sets them.
#   initial  Fields that are set once, when the object is created, and then belong to the site.
#   survey   Questions in AWX's format.
# Every template and workflow asks for a limit. A template that asks about draining also gets the Kubernetes credential.
version: 1

# An answer outranks the inventory, even a blank one. So no question has a value as its default, and only a choice may
# set a variable of a role: AWX passes an unanswered choice on as nothing at all, but unanswered text as "" or null.
# Its survey editor fails on a choice with no `default` key.
questions:
  - &yes_or_no
    type: multiplechoice
    choices: ["false", "true"]
    default: ""
    required: false
  - &hosts
    variable: gpufleet_hosts
    question_name: Hosts
    question_description: A group, host or pattern, such as rack7. Blank means the group gpu.
    type: text
    required: false
  - &power_limit
    variable: gpufleet_power_limit
    question_name: Power limit
    question_description: >-
      300, 80%, min, max or default. Blank means the inventory's. An audit reports any other value as drift.
    type: text
    required: false
  - &reboot
    variable: gpufleet_reboot_ok
    question_name: Reboot hosts that need it?
    question_description: A change of ECC needs a reboot, which ends running jobs. Blank leaves it to the inventory.
    <<: *yes_or_no
  - &drain
    variable: gpufleet_drain_ok
    question_name: Drain hosts before a disruptive change?
    question_description: Blank leaves it to the inventory.
    <<: *yes_or_no
  - &batch
    variable: gpufleet_batch
    question_name: Hosts in a batch
    question_description: A count, or a share such as 10%. Blank means the playbook's default.
    type: text
    required: false
  - &budget
    variable: gpufleet_max_fail_percentage
    question_name: Failure budget
    question_description: The percentage of hosts that may fail before the rollout stops.
    type: integer
    min: 0
    max: 100
    required: false
  - &strict
    variable: gpufleet_strict
    question_name: Fail on findings?
    question_description: Blank leaves it to the inventory's gpufleet_audit_strict.
    <<: *yes_or_no
  - &operator_consent
    variable: gpu_operator_disruption_ok
    question_name: Allow changes to the GPU Operator that can end GPU jobs?
    question_description: Blank leaves it to the inventory.
    <<: *yes_or_no

# Each slice would have batches and a failure budget of its own, and none would see the whole cluster.
one_job: &one_job
  job_slice_count: 1
  ask_job_slice_count_on_launch: false

job_templates:
  - name: gpufleet site
    fields:
      <<: *one_job
      description: Onboard hosts and keep them so, with every role that their groups ask for.
      playbook: playbooks/site.yml
      ask_job_type_on_launch: true
      diff_mode: true
      allow_simultaneous: false
    initial: {forks: 25}
    survey: [*hosts, *reboot, *drain, *operator_consent, *batch, *budget]

  - name: gpufleet remove
    fields:
      <<: *one_job
      description: Take away what the template "gpufleet site" has set up.
      playbook: playbooks/remove.yml
      ask_job_type_on_launch: true
      diff_mode: true
      allow_simultaneous: false
    initial: {forks: 25}
    survey:
      - <<: *hosts
        question_description: A group, host or pattern, such as rack7. Type gpu for the whole fleet.
        min: 1
        required: true
      - *drain
      - *operator_consent

  - name: gpufleet maintain
    fields:
      <<: *one_job
      description: Run a task file of the site on drained hosts, one canary first.
      playbook: playbooks/maintain.yml
      ask_job_type_on_launch: true
      allow_simultaneous: false
    initial: {forks: 25}
    survey:
      - variable: gpufleet_maintain_tasks
        question_name: Task file
        question_description: Its path in the project, or its full path in the execution environment.
        type: text
        min: 1
        required: true
      - variable: gpufleet_maintain_id
        question_name: Name of the work
        question_description: Such as driver-580. A host that has had work of this name is skipped.
        type: text
        min: 1
        required: true
      - variable: gpufleet_maintain_reboot
        question_name: Does the work need a reboot?
        question_description: Blank leaves it to the inventory.
        <<: *yes_or_no
      - <<: *reboot
        question_description: The consent to that reboot. Blank leaves it to the inventory.
      - *drain
      - *hosts
      - *batch
      - *budget

  - name: gpufleet repair
    fields:
      <<: *one_job
      description: Take the hosts that fail health back into service, or into quarantine. Without consent it only plans.
      playbook: playbooks/repair.yml
      ask_job_type_on_launch: true
      allow_simultaneous: false
    initial: {forks: 50}
    survey:
      - *hosts
      - <<: *drain
        question_name: Drain hosts that have a fault?
      - variable: gpufleet_reset_ok
        question_name: Reset GPUs that need it?
        question_description: Blank leaves it to the inventory.
        <<: *yes_or_no
      - <<: *reboot
        question_description: For a fault that no reset cures. Blank leaves it to the inventory.

  - name: gpufleet configure
    fields:
      <<: *one_job
      description: Apply the inventory's GPU policy in batches, and keep it across reboots.
      playbook: playbooks/configure.yml
      ask_job_type_on_launch: true
      diff_mode: true
      allow_simultaneous: false
    initial: {forks: 25}
    survey: [*hosts, *power_limit, *reboot, *drain, *batch, *budget]

  - name: gpufleet power cap
    fields:
      <<: *one_job
      description: Cap the power of all GPUs at once, or lift the cap.
      playbook: playbooks/power_cap.yml
      # An emergency must not queue behind an earlier job that waits for a dead host.
      allow_simultaneous: true
    initial: {forks: 100}
    survey:
      - variable: gpufleet_power_cap
        question_name: Power cap
        question_description: >-
          -20% for a fifth less than without the cap, a share of each board's default such as 70%, or watts such as
          250. Type off to lift it.
        type: text
        min: 1
        max: 20
        required: true
      - variable: gpufleet_power_cap_for
        question_name: For how long?
        question_description: Such as 90m or 2h. The hosts then lift the cap by themselves. Blank means until it is lifted.
        type: text
        required: false
      - *hosts

  - name: gpufleet power budget
    fields:
      <<: *one_job
      description: Keep the GPUs of inventory groups under a budget, or remove it.
      playbook: playbooks/power_budget.yml
      ask_job_type_on_launch: true
      diff_mode: true
      # Two runs at once could each raise GPUs into the same room.
      allow_simultaneous: false
    initial: {forks: 50}
    survey:
      - variable: gpufleet_power_budgets
        question_name: Budgets
        question_description: 'A line for each group, such as "rack12: 40kW" or "rack12: off". Other budgets stay.'
        type: textarea
        min: 1
        max: 100000
        required: true
      - *hosts

  - name: gpufleet audit
    fields:
      <<: *one_job
      description: Report drift and health. It changes nothing.
      playbook: playbooks/audit.yml
      allow_simultaneous: true
    initial: {forks: 50}
    survey: [*hosts, *strict]

  - name: gpufleet draft policy
    fields:
      <<: *one_job
      description: Draft a policy from what the GPUs have now. It changes nothing on the hosts.
      playbook: playbooks/draft_policy.yml
      allow_simultaneous: true
    initial: {forks: 50}
    survey: [*hosts]

  - name: gpufleet audit slices
    fields:
      description: The first step of the workflow "gpufleet sliced audit".
      playbook: playbooks/audit.yml
      extra_vars: {gpufleet_audit_slice: true}
      allow_simultaneous: true
    initial: {forks: 50, job_slice_count: 4}
    survey: [*hosts]

  - name: gpufleet audit merge
    fields:
      <<: *one_job
      description: The second step of the workflow "gpufleet sliced audit".
      playbook: playbooks/audit_merge.yml
      allow_simultaneous: true
    survey: [*hosts, *strict]

  - name: gpufleet health
    fields:
      <<: *one_job
      description: Check the health of the GPUs. It changes nothing.
      playbook: playbooks/health.yml
      allow_simultaneous: true
    initial: {forks: 50}
    survey:
      - *hosts
      - variable: gpufleet_health_fail_on
        question_name: Fail the job on
        question_description: The mildest status that fails a host. Blank leaves it to the inventory.
        type: multiplechoice
        choices: [fail, warn, never]
        default: ""
        required: false

  - name: gpufleet diagnose
    fields:
      <<: *one_job
      description: Load the GPUs to prove that they work, and compare each with like boards.
      playbook: playbooks/diagnose.yml
      ask_job_type_on_launch: true
      allow_simultaneous: false
    initial: {forks: 100}
    survey:
      - *hosts
      - variable: gpufleet_diagnose_level
        question_name: Level
        question_description: Seconds, minutes, or a burn-in. Blank leaves it to the inventory, or else medium.
        type: multiplechoice
        choices: [quick, medium, long]
        default: ""
        required: false
      - variable: gpufleet_diagnose_duration
        question_name: Length of the burn-in
        question_description: For the level long, such as 2h. Blank means 10 minutes.
        type: text
        required: false
      - <<: *drain
        question_name: Drain hosts for the tests?
        question_description: Without this only idle hosts are tested. Blank leaves it to the inventory.
      - *batch

  - name: gpufleet slurm
    fields:
      <<: *one_job
      description: Give Slurm the GPUs of its nodes.
      playbook: playbooks/slurm.yml
      ask_job_type_on_launch: true
      diff_mode: true
      allow_simultaneous: false
    initial: {forks: 25}
    survey: [*hosts, *drain]

  - name: gpufleet job stats
    fields:
      <<: *one_job
      description: Report the energy, throttling and faults of Slurm jobs. It changes nothing.
      playbook: playbooks/job_stats.yml
      allow_simultaneous: true
    initial: {forks: 50}
    survey:
      - variable: gpufleet_job
        question_name: Job
        question_description: One job's number. Blank means all the jobs that ended in the time below.
        type: text
        required: false
      - variable: gpufleet_since
        question_name: Since
        question_description: An age such as 7d, or a time such as 2026-03-01 22:00. Blank means a day before the end.
        type: text
        required: false
      - variable: gpufleet_until
        question_name: Until
        question_description: An age or a time. Blank means now.
        type: text
        required: false
      - *hosts

  - name: gpufleet genv
    fields:
      <<: *one_job
      description: Set up genv on shared workstations.
      playbook: playbooks/genv.yml
      ask_job_type_on_launch: true
      diff_mode: true
      allow_simultaneous: false
    initial: {forks: 25}
    survey: [*hosts]

  - name: gpufleet check assumptions
    fields:
      <<: *one_job
      description: Test what the collection assumes of NVML on real GPUs.
      playbook: playbooks/check_assumptions.yml
      allow_simultaneous: false
    survey:
      - *hosts
      - variable: gpufleet_assumptions_write_ok
        question_name: Also change settings, and put them back?
        question_description: Blank leaves it to the inventory.
        <<: *yes_or_no

  - name: gpufleet gpu operator
    acts_on_cluster: true
    fields:
      <<: *one_job
      description: Install or update the NVIDIA GPU Operator.
      playbook: playbooks/gpu_operator.yml
      extra_vars: {_gpufleet_refuse_limit: true}
      ask_job_type_on_launch: true
      diff_mode: true
      allow_simultaneous: false
    survey: [*operator_consent]

workflows:
  - name: gpufleet rollout
    fields:
      description: Show what would change, wait for an approval, apply it in batches, and audit.
      allow_simultaneous: false
      extra_vars:
        gpufleet_require_check: true
        gpufleet_strict: drift,error,unreachable,out_of_service
    survey: [*hosts, *reboot, *drain, *batch, *budget]
    nodes:
      check:
        template: gpufleet configure
        fields: {job_type: check}
        success_nodes: [approval]
      approval:
        approval:
          name: Apply the GPU policy?
          description: The output of the step "check" shows what will change.
          timeout: 86400
        success_nodes: [apply]
      apply:
        template: gpufleet configure
        # Nothing may follow a failed apply: AWX would count it as handled, and the workflow as successful.
        success_nodes: [audit]
      audit:
        template: gpufleet audit

  - name: gpufleet sliced audit
    fields:
      description: Audit the fleet in slices, and merge their reports into one.
    survey: [*hosts, *strict]
    nodes:
      slices:
        template: gpufleet audit slices
        always_nodes: [merge]
      merge:
        template: gpufleet audit merge

schedules:
  - name: gpufleet nightly audit
    template: gpufleet sliced audit
    initial:
      rrule: DTSTART;TZID=UTC:20260101T030000 RRULE:FREQ=DAILY;INTERVAL=1
      extra_data: {gpufleet_strict: "true"}

  - name: gpufleet hourly repair
    template: gpufleet repair
    initial:
      enabled: false
      rrule: DTSTART;TZID=UTC:20260101T002000 RRULE:FREQ=HOURLY;INTERVAL=1
