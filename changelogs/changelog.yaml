---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release.
    release_date: '2026-12-25'
  1.1.0:
    changes:
      bugfixes:
        - configure - a rollout could leave every node drained and still succeed. It now stops at the
          limit, and fails.
        - configure - a node was returned without a health check, or stayed drained after a reverted policy
          or a slow reboot.
        - 'configure - a node with jobs could be rebooted without a drain. With drain consent, a host
          of ``slurm_node`` is now drained, and only ``gpufleet_scheduler: none`` reboots over jobs.'
        - configure - the drain is checked again just before a reboot, so a node that someone has resumed
          is not rebooted.
        - configure - a MIG profile that the board lacks is refused before the drain, and the CDI file
          is written again after a MIG change.
        - configure, audit - a host with no policy is no longer called configured or in policy. Hosts
          that already have a newer driver are no longer called odd.
        - 'gpu_config - ``application_clocks: default`` is no change on a driver that has none, and a
          MIG override may stand beside a general ``accounting: true``.'
        - gpu_config, node_tool - removal refuses a node that is out of service. A stored file of a newer
          version is left alone.
        - A GPU that hangs no longer keeps the power cap, the run at boot, facts, health or the recorder
          from the other GPUs.
        - power_cap - it waits for no lock, and gets past damaged files and a full disk. A milder cap
          raises the GPUs to it, and lifting gives the limit that was last set. The playbook fails if
          a GPU that answers stays above the cap.
        - gpu_health_info - it passed a failed NVLink fabric, a dead fabric manager, unrepairable memory,
          a fatal SXid, a GPU that fell off the bus without an Xid, and readings that failed. Xids are
          now judged as NVIDIA's catalogue advises.
        - gpu_health_info - a board that is x8 by design, an idle link and the power capping of an idle
          card are no findings. A GPU just above its operating temperature only warns.
        - slurm_gres - cards that the site left out are not added unasked, and its ``Flags=`` and comments
          are kept. A node may declare fewer cores than it has. slurm.conf keeps its ACL and SELinux label.
        - slurm_gres - ``reboot_asap`` no longer ends an admin's own drain, or returns a node that has
          lost a GPU.
        - slurm_health - ``PrologFlags=RunInJob`` with device cgroups no longer drains healthy nodes.
          A drain reason starts with the gravest fault.
        - slurm_nvgpufreq - the policy's clocks come back after Slurm's own ``--gpu-freq``, and ``--exclusive``
          is recognised in a TOPO partition.
        - container_toolkit - a site's own ``nvidia`` runtime keeps its settings, and removal gives back
          the earlier file, or takes out only our keys if it was edited since.
        - gpu_operator - the role succeeded before the operator had carried out a change. It now waits
          for the rollout and for each driver upgrade, and ``gpu_operator_timeout`` counts seconds without
          progress.
        - gpu_operator - a drain evicts nothing until every pod can leave, and names the disruption budget
          in the way.
        - awx - the rollout workflow fails after a failed apply, and applies only what its check showed.
        - genv - one user's mistake could end another's job, book a GPU twice, or stop the services.
        - topology - a list of NUMA nodes is not taken for CPUs. A matrix may lack its NIC rows, or be
          a Markdown table.
      known_issues:
        - Nothing has run on a real GPU. docs/limits.md says what was tested, and on what.
      major_changes:
        - Maintenance - every playbook takes a node out of service and back in one way. The node has a
          record while it is out, is verified before it returns, and is quarantined if it fails. ``gpufleet_max_out_of_service``
          limits how many are out, and ``gpufleet_release`` returns one on your word.
        - Diagnostics - the module ``gpu_diagnostics``, ``gpufleet diagnose`` and the playbook ``diagnose``
          load the GPUs to prove that they work. They need only the driver, or can run DCGM's tests.
        - Repair - the playbook ``repair`` keeps the evidence of a fault, tries a reset and then a reboot,
          verifies the node, and returns or quarantines it.
        - Adoption - the playbook ``draft_policy`` writes a policy from what a fleet has now.
      minor_changes:
        - maintain - this new playbook runs your own tasks, such as a driver upgrade, on drained nodes,
          with one canary first.
        - configure, site - all hosts are planned at once, and only those that need a change enter the
          batches, idle ones first. Check mode tells of each drain, reboot and job in the way.
        - configure, site - the new variables are ``gpufleet_scheduler``, ``gpufleet_drain_timeout``,
          ``gpufleet_verify`` and ``gpu_config_host_policy``. Published hosts gain the key ``out_of_service``,
          and the status ``quarantined``.
        - Summaries fold host names, tell each error once, and say what to run next.
        - 'Policies accept ``gpus: 0-3``, ``GPU0``, ``0x3B:00.0``, clock locks as ``1200-1410`` or ``off``,
          ``compute_mode: 3``, and a MIG layout as a list. A name that was meant to match and does not,
          or a blank ``gpus``, gets a warning.'
        - power_cap - a cap may be a reduction such as ``-20%``, and ends by itself with ``gpufleet_power_cap_for``
          or the option ``duration``. The summary gives the limits and the measured draw.
        - power_budget - this new playbook keeps the GPUs of an inventory group under a total.
        - gpu_facts - ``module_power_limit`` is the limit of a whole Grace module.
        - gpu_health_info - the new checks are ``fabric``, ``sxid``, ``nvlink_errors``, ``pcie_errors``,
          ``memory_health``, ``infiniband``, ``expected``, ``repeat_offender`` and ``records``, with metrics
          and alert rules. Their warnings drain nothing until ``fail_checks`` names them.
        - gpu_health_info - a finding names its GPU by serial and bus id, and the jobs that were on it.
          A ledger keeps each board's faults across reboots.
        - gpufleet health - it has a mode for Kubernetes' node-problem-detector.
        - audit - it shows where like boards differ, nodes out of service, power budgets, repairs and
          genv's reservations. Each host gains ``has_policy``.
        - slurm_health - ``slurm_health_diagnostics`` tests a job's GPUs before or after it.
        - slurm_job_stats - the energy, throttling and faults of each job can be read with the playbook
          ``job_stats`` or ``gpufleet replay --job``.
        - slurm_nvgpufreq - with ``slurm_nvgpufreq_clock_range`` set, ``--comment=gpufreq=1200`` locks
          a job's own GPUs on any driver.
        - slurm_gres - ``slurm_gres_exclude`` keeps GPUs from Slurm.
        - gpu_operator - a drain can wait for Jobs, pauses the operator's GPU clients, and counts DRA
          claims. A node may have its own MIG strategy. All unknown values come in one message. Turning
          ``autoUpgrade`` off needs no consent.
        - genv - ``genv run N -- COMMAND`` holds GPUs for one command, ``genv why`` tells a user why a
          job was ended, and ``genv_ssh_accept_env`` makes ``genv remote`` work. ``genv_info`` reports
          reservations and services.
        - awx - every playbook that acts on hosts has a template, and every template takes a limit. The
          collections that an execution environment needs are listed in ``meta/collection-requirements.yml``.
        - remove - it keeps a node's ledger and its list of finished maintenance work.
        - check_assumptions - it runs the quick diagnostics on one idle GPU of each model.
        - simulator - ``gpusim fleet lab NAME=@FILE`` copies a real machine from the output of ``nvidia-smi
          -q``. It has the boards ``h200`` and ``gb200``, resets, and faults that only a load finds.
      release_summary: This release takes nodes out of service safely, proves that their GPUs work, and
        mends them. Playbooks and stored files of 1.0.0 keep working. After the upgrade, run ``site``
        or ``configure`` once, so that each node gets the new ``gpufleet`` command, and ``awx`` if you
        use AWX.
    modules:
      - description: Prove that a node's GPUs work, by loading them.
        name: gpu_diagnostics
        namespace: ''
    objects:
      role:
        - description: Install and start DCGM and DCGM Exporter on hosts without Kubernetes.
          name: dcgm
          namespace: null
        - description: Take a node from a GPU fault back into service.
          name: gpu_repair
          namespace: null
        - description: Record the energy, throttling and faults of each Slurm job's GPUs.
          name: slurm_job_stats
          namespace: null
    plugins:
      callback:
        - description: Print a playbook's summaries, warnings and errors, and no line for each task and
            host.
          name: summary
          namespace: null
    release_date: '2026-12-30'
