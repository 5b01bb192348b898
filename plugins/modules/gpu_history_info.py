#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_history_info
short_description: Tell what happened to the GPUs in a stretch of time
description:
  - Reads the history that the role C(gpufleet.nvidia.gpu_monitor) records, and returns its events and a summary of
    its samples. The size of the result is bounded, however long the stretch.
  - It needs no root and no driver, so it also works on a node whose GPUs are gone.
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._attributes.info
options:
  gpus:
    description:
      - V(all), or a list of indices, UUIDs, quoted bus ids, C(serial:NUMBER) and C(name:PATTERN). Unset means all.
      - They are matched against the GPUs as they were at the time. One that matches none of them is an error.
    type: raw
  since:
    description:
      - An age (V(90m), V(7d)), a quoted time of day, C(yesterday 22:00), a date, ISO 8601, or seconds since 1970.
      - A time without a zone is the node's local time, and a time of day is its latest turn.
      - Unset means a day before O(until).
    type: raw
  until:
    description:
      - The same forms. A date includes that whole day, and a time of day is its first turn after O(since).
      - Unset means now.
    type: raw
  job:
    description:
      - A Slurm job's number. The result then covers that job's GPUs over that job's time, within O(since) and O(until)
        if those are set. On a node where the job did not run, the lists are empty.
      - The role C(gpufleet.nvidia.slurm_job_stats) records the jobs.
    type: raw
    version_added: 1.1.0
  metrics:
    description:
      - The numbers to summarise, by key or by group (V(power), V(clocks), V(utilisation), V(memory), V(temperature),
        V(pcie)). Unset means all. The share of throttled samples is always given.
    type: raw
  points:
    description:
      - Also summarise each GPU in at most this many stretches of equal length, from 2 to 1000.
      - Unset or V(0) gives none.
    type: raw
  max_records:
    description:
      - How many of the latest records each of RV(events), RV(processes), RV(jobs) and RV(notes) holds,
        up to 10000.
      - Unset means 100.
    type: raw
  directory:
    description: The folder of the history. Unset means the one that the recorder writes to.
    type: path
  library_path:
    description: Has no effect. It is accepted so that C(module_defaults) can cover the whole action group.
    type: path
  timeout:
    description: Has no effect, and is accepted for the same reason.
    type: raw
seealso:
  - module: gpufleet.nvidia.gpu_health_info
"""

EXAMPLES = r"""
- name: Read last night
  gpufleet.nvidia.gpu_history_info:
    since: "22:00"
    until: "06:00"
  register: night

- name: Show its errors
  ansible.builtin.debug:
    var: night.events
  when: night.events | length > 0

- name: Read a week of temperatures of one GPU
  gpufleet.nvidia.gpu_history_info:
    gpus: [0]
    since: 7d
    metrics: [temperature]
    points: 28
"""

RETURN = r"""
recorded:
  description: Whether the node has any history. Without one the lists are empty, and there is a warning.
  returned: success
  type: bool
since:
  description: The beginning of the stretch, in ISO 8601. Null where O(job) has no record on the node.
  returned: success
  type: str
until:
  description: Its end.
  returned: success
  type: str
gpus:
  description:
    - A summary for each GPU that has records in the stretch. A metric that the GPU never reported is null.
    - C(xids), C(ecc_errors) and C(processes) count all records, those left out of the lists included.
    - Each item of C(series) has C(first), C(last), C(samples), C(metrics) and C(throttled_percent) too.
  returned: success
  type: list
  elements: dict
  sample:
    - index: 0
      uuid: GPU-5f1c0a9e-7d55-4c1b-9a57-0b6d3f1e2a44
      name: NVIDIA A100-SXM4-80GB
      serial: "1324021037841"
      pci_bus_id: "0000:07:00.0"
      first: "2026-03-01T22:00:04.120+01:00"
      last: "2026-03-02T05:59:54.118+01:00"
      samples: 2880
      metrics: {temperature_c: {min: 34, mean: 61.2, max: 86}}
      throttled_percent: {sw_thermal: 4.1}
      xids: {"79": 1}
      ecc_errors: {single_bit: 3}
      processes: 12
      series: []
events:
  description: The latest XID and ECC events, oldest first. C(time) is in seconds since 1970, and C(at) in ISO 8601.
  returned: success
  type: list
  elements: dict
  sample:
    - {time: 1772417712.4, at: "2026-03-02T03:15:12.400+01:00", kind: xid, index: 0, xid: 79, count: 1}
processes:
  description: The driver's accounting records of the latest processes that ended.
  returned: success
  type: list
  elements: dict
  sample:
    - {kind: process, index: 0, pid: 4711, command: python3, uid: 1001, started: 1772410000.2, seconds: 7712.0,
       gpu_util_percent: 97, memory_util_percent: 48, max_memory_mib: 61440}
jobs:
  description: The latest records of Slurm jobs, one for each job and GPU. C(docs/jobs.md) describes the fields.
  returned: success
  type: list
  elements: dict
  version_added: 1.1.0
  sample:
    - {kind: job, index: 0, job: "4711", user: alice, account: physics, state: ended, seconds: 7712.0,
       joules: 2390720.0, estimated: false, shared: false, throttled_s: {power_cap: 12.5}, xids: []}
notes:
  description:
    - What happened to the recorder, which explains gaps.
    - C(event) is V(attached), V(paused), V(stopped), V(driver_error), V(gpu_lost) or V(size_limit).
  returned: success
  type: list
  elements: dict
  sample:
    - {kind: note, event: paused, message: The recorder let go of the GPUs on request.}
left_out:
  description: How many earlier records each list leaves out.
  returned: success
  type: dict
  sample: {events: 0, processes: 312, notes: 0, jobs: 0}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.result import finish
from ..module_utils._monitor.info import history_info


def main() -> None:
    names = ("gpus", "since", "until", "job", "metrics", "points", "max_records", "timeout")
    raw = {name: {"type": "raw"} for name in names}
    paths = {name: {"type": "path"} for name in ("directory", "library_path")}
    module = AnsibleModule({**raw, **paths}, supports_check_mode=True)
    finish(module, lambda: history_info(module.params))


if __name__ == "__main__":
    main()
