"""The pure function that says what comes next, as a table, and with an interruption at every step."""

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.maintenance_record import Record
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance import steps
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.scheduler import NoScheduler, ask
from ansible_collections.gpufleet.nvidia.plugins.module_utils._maintenance.steps import Outcome, Run, Seen, next_step

NOW = Seen(1000, "boot 1")
EMPTYING = ("drain", "wait", "before", "pause_clients")
CONFIGURE = Run("run 2", "configure", "ours", "slurm", (*EMPTYING, "apply_policy"), consent=True, site_tasks=True)
MAINTAIN = CONFIGURE._replace(
    owner="maintain", steps=(*EMPTYING, "stop_clients", "site_tasks", "reboot"), work_id="driver 580"
)
NO_WORK = CONFIGURE._replace(steps=(), consent=False)
ENDING = ["restore", "start_clients", "resume_clients", "after", "verify", "await_offer", "resume"]

DEFERRED = Record(scheduler="slurm", phase="deferred", todo=("wait", "apply_policy"))
QUARANTINED = Record(scheduler="slurm", phase="quarantined", why="a lost GPU")
UPGRADING = Record("maintain", "slurm", phase="acting", todo=("site_tasks",), work_id="x", clients_stopped=True)
QUEUED = Record(scheduler="slurm", phase="rebooting", todo=("await_reboot",), boot_id="boot 1")
CLAIMED = DEFERRED._replace(run="run 1", claimed_until=2000)


@pytest.mark.parametrize(
    ("record", "run", "seen", "step"),
    [
        (None, NO_WORK, NOW, "nothing"),
        (None, CONFIGURE, NOW, "open"),
        (None, CONFIGURE._replace(consent=False), NOW, "no_consent"),
        (None, CONFIGURE, NOW._replace(has_jobs=True), "has_jobs"),
        (None, CONFIGURE._replace(may_drain=False), NOW, "at_limit"),
        (None, NO_WORK._replace(release=True), NOW, "nothing"),
        (None, NO_WORK._replace(adopts=True), NOW, "take_up"),
        (DEFERRED, CONFIGURE._replace(may_drain=False), NOW, "take_up"),
        (DEFERRED, CONFIGURE._replace(consent=False), NOW, "no_consent"),
        (DEFERRED, NO_WORK, NOW, "take_up"),
        (DEFERRED, MAINTAIN, NOW, "take_up"),
        (DEFERRED, MAINTAIN._replace(steps=()), NOW, "other_owner"),
        (Record(), NO_WORK, NOW, "take_up"),
        (QUARANTINED, NO_WORK, NOW, "take_up"),
        (QUARANTINED, MAINTAIN._replace(steps=()), NOW, "take_up"),
        (QUARANTINED, NO_WORK._replace(release=True), NOW, "release"),
        (UPGRADING, CONFIGURE, NOW, "other_owner"),
        (UPGRADING, NO_WORK, NOW, "other_owner"),
        (UPGRADING, MAINTAIN, NOW, "take_up"),
        (QUEUED, NO_WORK._replace(awaits_reboot=True), NOW, "await_reboot"),
        (QUEUED, NO_WORK, NOW, "take_up"),
        (QUEUED, NO_WORK._replace(awaits_reboot=True), NOW._replace(reboot_cancelled=True), "take_up"),
        (QUEUED, MAINTAIN, NOW._replace(reboot_cancelled=True), "take_up"),
        (QUEUED, MAINTAIN, NOW, "other_owner"),
        (QUEUED, MAINTAIN._replace(steps=()), NOW._replace(boot_id="boot 2"), "take_up"),
        (CLAIMED, CONFIGURE, NOW, "other_run"),
        (CLAIMED, CONFIGURE, NOW._replace(claimant_ended=True), "take_up"),
        (CLAIMED, CONFIGURE, NOW._replace(now=2001), "take_up"),
        (CLAIMED, CONFIGURE._replace(begun=True), NOW, "other_run"),
        (None, CONFIGURE._replace(begun=True), NOW, "other_run"),
    ],
)
def test_how_a_run_begins(record, run, seen, step):
    assert next_step(record, run, seen) == step


class World:
    """A node whose steps only leave their names."""

    def __init__(self, record=None, **outcomes):
        self.record = record
        self.outcomes = outcomes
        self.log = []
        self.boot = 1

    def seen(self):
        return Seen(1000, f"boot {self.boot}", claimant_ended=True)

    def run(self, run, dies_at=None, after_effect=False):
        first = next_step(self.record, run, self.seen())
        if first not in ("open", "take_up", "release"):
            return first
        self.record = steps.begin(first, self.record, run, self.seen())
        run = run._replace(begun=True)
        while self.record and self.record.run:
            step = next_step(self.record, run, self.seen())
            self.record = steps.start(step, self.record, run, self.seen())
            if step == dies_at and not after_effect:
                return "died"
            self.log.append(step)
            self.boot += 1 if step == "reboot" else 0
            if step == dies_at:
                return "died"
            self.record = steps.finish(Outcome(step, **self.outcomes.pop(step, {})), self.record)
        return step


def test_a_change_that_needs_a_reboot_goes_all_the_way():
    world = World(apply_policy={"then": ["reboot"]})
    world.run(CONFIGURE)
    assert world.log == [*CONFIGURE.steps, "reboot", *ENDING]
    assert world.record is None


@pytest.mark.parametrize("after_effect", [False, True], ids=["before it", "after it"])
@pytest.mark.parametrize("step", [*MAINTAIN.steps, *ENDING])
def test_the_next_run_finishes_maintenance_that_was_killed_at_any_step(step, after_effect):
    world = World()
    assert world.run(MAINTAIN._replace(id="run 1"), step, after_effect) == "died"
    first, world.log = world.log, []
    assert world.run(MAINTAIN._replace(may_drain=False)) == "resume"

    both = first + world.log
    assert world.record is None
    assert world.log[-3:] == ["verify", "await_offer", "resume"]
    assert both.count("reboot") == 1
    # Only tasks whose end nobody saw run again.
    assert both.count("site_tasks") == (2 if step == "site_tasks" and after_effect else 1)
    assert both.index("site_tasks") < both.index("reboot") < both.index("after")
    for disruptive in {"site_tasks", "reboot"} & set(world.log):
        assert world.log.index("wait") < world.log.index(disruptive)


@pytest.mark.parametrize("after_effect", [False, True], ids=["before it", "after it"])
@pytest.mark.parametrize("step", [*CONFIGURE.steps, *ENDING, "refresh_devices"])
def test_a_run_without_consent_returns_a_node_whose_mig_change_was_killed_at_any_step(step, after_effect):
    world = World()
    world.run(CONFIGURE._replace(id="run 1", stale=("devices",)), step, after_effect)
    first, world.log = world.log, []
    assert world.run(NO_WORK) == "resume"

    assert world.log[-3:] == ["verify", "await_offer", "resume"]
    assert not {"drain", "apply_policy"} & set(world.log)
    if "apply_policy" in first:
        assert "refresh_devices" in first + world.log
    if "before" in first:
        assert "after" in first + world.log


@pytest.mark.parametrize(
    "step", [step for step in (*MAINTAIN.steps, *ENDING) if step not in ("drain", "wait", "resume")]
)
def test_a_step_that_fails_leaves_the_node_in_quarantine_with_its_clients_running(step):
    world = World(**{step: {"failure": "it broke"}})
    assert world.run(MAINTAIN) == "quarantine"
    assert world.log[-3:] == ["start_clients", "resume_clients", "quarantine"]
    assert world.record.phase == "quarantined"
    assert world.record.why == "it broke"
    assert not world.record.clients_stopped


@pytest.mark.parametrize("step", ["drain", "wait", "resume"])
def test_a_scheduler_that_does_not_answer_is_no_fault_of_the_node(step):
    world = World(**{step: {"failure": "no answer"}})
    world.run(CONFIGURE)
    assert world.record.phase != "quarantined"
    assert world.run(CONFIGURE) == "resume"


def test_only_maintain_ends_the_quarantine_of_its_failed_tasks_and_it_runs_them_again():
    world = World(site_tasks={"failure": "apt failed"})
    world.run(MAINTAIN)
    assert world.run(CONFIGURE) == "other_owner"
    assert world.run(MAINTAIN) == "resume"
    assert world.log.count("site_tasks") == 2


def test_a_release_skips_the_checks_and_does_not_count_the_work_as_done():
    released = steps.begin("release", UPGRADING._replace(faults=("Xid 79",)), NO_WORK, NOW)
    assert released.work_id == ""
    world = World(UPGRADING._replace(faults=("Xid 79",)))
    world.run(NO_WORK._replace(release=True))
    assert world.log == ["start_clients", "resume_clients", "resume"]


def test_a_fault_that_comes_after_the_verification_blocks_the_return():
    record = Record(scheduler="slurm", done=ENDING[:-1], run=NO_WORK.id)
    assert next_step(record, NO_WORK._replace(begun=True), NOW) == "resume"
    assert next_step(record._replace(faults=("Xid 79",)), NO_WORK._replace(begun=True), NOW) == "verify"


def test_a_step_that_asks_for_more_work_has_the_node_verified_anew():
    world = World(verify={"then": ["reboot"]})
    world.run(CONFIGURE._replace(site_tasks=False, steps=("drain", "wait")))
    assert world.log[world.log.index("reboot") + 1 :] == [step for step in ENDING if step != "after"]


@pytest.mark.parametrize("step", ["reboot", *ENDING])
def test_work_without_an_id_is_never_taken_for_that_of_an_interrupted_run(step):
    unnamed = MAINTAIN._replace(work_id=steps.UNNAMED_WORK)
    world = World()
    world.run(unnamed._replace(id="run 1"), step)
    world.log = []
    assert world.run(unnamed) == "resume"
    assert world.log == [*unnamed.steps, *ENDING]


@pytest.mark.parametrize("work_id", [MAINTAIN.work_id, "driver 590", steps.UNNAMED_WORK])
@pytest.mark.parametrize("failing", ["site_tasks", "reboot"])
def test_half_done_work_stays_maintains_after_a_retry_that_stopped_early(failing, work_id):
    world = World(**{failing: {"failure": "it broke"}})
    world.run(MAINTAIN)
    retry = MAINTAIN._replace(work_id=work_id)
    for _ in range(2):
        assert world.run(retry, "wait") == "died"
        assert world.run(CONFIGURE) == "other_owner"
    assert world.run(retry) == "resume"


@pytest.mark.parametrize(
    ("record", "is_removed"),
    [
        (Record(never_emptied=True), True),
        (Record(never_emptied=True, taken_up=True), True),
        (Record(never_emptied=True, taken_up=True, hold="swap the board"), False),
        (Record(never_emptied=True, faults=("Xid 79",)), False),
        (Record(taken_up=True), False),
    ],
)
def test_a_deferral_on_a_node_without_our_cordon_keeps_a_record_that_awaits_verification(record, is_removed):
    class Uncordoned(NoScheduler):
        def give_up(self):
            return False

    assert (steps.finish(ask(Uncordoned(), "give_up", record, 0).outcome, record) is None) == is_removed
