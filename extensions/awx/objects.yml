---
# What the playbook gpufleet.nvidia.awx loads. docs/awx.md describes it.
#   fields   AWX's own fields. Every load sets them.
#   initial  Fields that are set once, when the object is created, and then belong to the site.
#   survey   Questions in AWX's format.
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

# Each slice would have batches and a failure budget of its own, and none would see the whole cluster.
one_job: &one_job
  job_slice_count: 1
  ask_job_slice_count_on_launch: false

job_templates:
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
        question_description: A share of each board's default such as 70%, or watts such as 250. Type off to lift it.
        type: text
        min: 1
        max: 20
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

  - name: gpufleet gpu operator
    credentials_from: kubernetes_credential
    fields:
      <<: *one_job
      description: Install or update the NVIDIA GPU Operator.
      playbook: playbooks/gpu_operator.yml
      ask_job_type_on_launch: true
      diff_mode: true
      allow_simultaneous: false
    survey:
      - variable: gpu_operator_disruption_ok
        question_name: Allow changes that can end GPU jobs?
        question_description: Blank leaves it to the inventory.
        <<: *yes_or_no

workflows:
  - name: gpufleet rollout
    fields:
      description: Show what would change, wait for an approval, apply it in batches, and audit.
      allow_simultaneous: false
      # AWX counts a failed step as handled once another follows it, so the audit decides how the workflow ends.
      extra_vars: {gpufleet_strict: "drift,error,unreachable"}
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
        always_nodes: [audit]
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
