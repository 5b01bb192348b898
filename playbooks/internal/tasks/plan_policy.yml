---
# Under the name of the role's result, which this is for a host that needs no change.
- name: Plan the policy  # noqa: ignore-errors (the summary tells each error once, and then fails its hosts)
  gpufleet.nvidia._gpu_policy:
    plan_only: true
  register: gpu_config_result
  diff: "{{ ansible_check_mode and ansible_diff_mode }}"
  changed_when: ansible_check_mode and gpu_config_result.changed | default(false)
  failed_when: false
  ignore_errors: true
  ignore_unreachable: true
