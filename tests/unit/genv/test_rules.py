import os
import subprocess
import time

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv import jobs, rules, state
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv.boards import Board
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv.processes import Process
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv.site import NO_QUOTA, Quota

EVERY_RULE = rules.Rules(True, True, True, NO_QUOTA)
GIB = 1 << 30


def job(pid, eid, gpus, uid=1001, untraceable=False, memory=GIB):
    return jobs.Job(Process(pid, pid, 1, uid, "train", False), dict.fromkeys(gpus, memory), eid, untraceable)


def ended(now, running, once_attached=()):
    return [breach.job.process.pid for breach in rules.breaches(EVERY_RULE, now, running, once_attached)]


@pytest.mark.parametrize(
    ("one", "is_ended"),
    [
        (job(5, "alice", [0]), False),
        (job(5, "alice", [0, 1]), True),
        (job(5, "logged-out", [1]), False),
        (job(5, None, [1]), True),
        (job(5, None, [1], uid=1002, untraceable=True), False),
        (job(5, None, [0], uid=1002, untraceable=True), True),
    ],
)
def test_a_job_is_ended_only_for_a_breach_that_is_certain(folder, fill, one, is_ended):
    fill(2, alice=[0])
    assert ended(state.read(folder), [one]) == ([5] if is_ended else [])


@pytest.mark.parametrize(("guarded", "victims"), [(set(), []), ({"alice"}, [5])])
def test_an_attachment_that_may_only_have_vanished_ends_no_job(folder, fill, guarded, victims):
    fill(1, alice=[])
    now, one = state.read(folder), job(5, "alice", [0])
    now.guarded = guarded
    assert ended(now, [one], {(one.key, 0)}) == victims


def test_over_its_memory_an_environment_loses_only_the_youngest_jobs(folder, fill):
    fill(2, alice=[0, 1], gpu_memory="2gi")
    running = [job(5, "alice", [0, 1]), job(6, "alice", [0]), job(7, "alice", [0]), job(8, "alice", [1])]
    assert ended(state.read(folder), running) == [7]


@pytest.mark.parametrize(("most", "taken"), [(3, []), (2, [1]), (1, [0, 1])])
def test_over_the_quota_idle_gpus_go_first_and_the_oldest_job_last(folder, fill, most, taken):
    fill(3, alice=[0, 1, 2])
    running = [job(5, "alice", [2]), job(6, "alice", [0])]
    assert [one.gpu for one in rules.excesses(Quota(most, {}), state.read(folder), running)] == taken


@pytest.mark.parametrize(("created_in", "eid"), [(-60, "train"), (60, "train (ended)")])
def test_a_job_does_not_belong_to_a_later_environment_with_its_id(created_in, eid):
    now = state.State([], None)
    now.activate("train", os.getuid(), "alice", os.getpid())
    now.environments[0]["creation"] = time.strftime(state.TIME_FORMAT, time.localtime(time.time() + created_in))
    variables = {"GENV_ENVIRONMENT_ID": "train"}
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as process:
        os.write(process.stdin.fileno(), b"x")
        process.stdout.read(1)
        (found,) = jobs.find([Board(0, True, 1, {process.pid: 1})], now, {})
    assert found.eid == eid


def test_over_its_memory_an_environment_loses_another_users_job_before_its_owners(folder, fill):
    fill(1, alice=[0], gpu_memory="4gi")
    running = [job(5, "alice", [0], uid=1002, memory=3 * GIB), job(6, "alice", [0], memory=2 * GIB)]
    assert ended(state.read(folder), running) == [5]
