"""Any boards, any policy, and a failure at any write."""

import itertools

from hypothesis import HealthCheck, Phase, event, given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from gpusim.boards import BOARDS
from support.engine import apply

VALUES = {
    "ecc": [True, False, "default"],
    "power_limit": ["min", "max", "default", "90%", 250],
    "application_clocks": ["max", "default"],
    "locked_gpu_clocks": ["default", 900, "600,1200"],
    "locked_memory_clocks": ["default", 1593],
    "auto_boost": [True, False],
    "api_restriction": [{"application_clocks": False}, {"application_clocks": True, "auto_boost": True}],
    "compute_mode": ["default", "exclusive_process", "prohibited"],
    "accounting": [True, False],
    "mig": [True, False, {"3g.40gb": 1, "2g.20gb": 2}, {"1g.10gb": 3}, {"4g.40gb": 1, "3g.40gb": 1}],
}
SETTINGS = st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in VALUES.items()})
POLICIES = st.builds(
    lambda base, override, skip: {
        **base,
        "persistence_mode": True,
        "overrides": [{"gpus": 0, **override}],
        "on_unsupported": skip,
    },
    SETTINGS,
    SETTINGS,
    st.sampled_from(["skip", "skip", "skip", "fail"]),
)
NAMES = itertools.count()


def attempt(policy, check=False):
    try:
        return apply(check=check, **policy)
    except GpuFleetError as error:
        return error


def state(host):
    """Instances that an undo makes again have new UUIDs, so only their number counts."""
    gpus = host.snapshot()
    for instance in (one for gpu in gpus for one in gpu["mig_instances"]):
        instance["uuids"] = len(instance["uuids"])
    return gpus


# No shrinking: each example forks several times, and a failing one is small enough as it is.
@settings(
    max_examples=120,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    boards=st.lists(st.sampled_from([*BOARDS, "a100", "h100"]), min_size=1, max_size=3),
    driver=st.sampled_from(["535", "575", "590"]),
    earlier=POLICIES,
    policy=POLICIES,
    fault=st.sampled_from([None, "fail", "fail", "ignore"]),
    skip=st.integers(0, 8),
)
def test_a_run_is_whole_or_nothing_and_check_mode_foresees_it(make_host, boards, driver, earlier, policy, fault, skip):
    host = make_host(*boards, driver=driver, name=f"host{next(NAMES)}").activate()
    attempt(earlier)
    before, writes = state(host), len(host.writes())
    foreseen = attempt(policy, check=True)
    assert state(host) == before
    assert len(host.writes()) == writes

    # An ignored clock lock cannot be noticed, since NVML has no way to read one.
    if fault == "ignore" and "locked" in str([earlier, policy]):
        fault = "fail"
    if fault:
        host.fault(fault, skip=skip, times=1)
    result = attempt(policy)
    struck = bool(fault) and len(host.writes()) - writes > skip
    host.clear_faults()

    # Only a write shows these: a layout on a board that hides its profiles, and a B200's refusal of memory locks.
    blind = isinstance(foreseen, dict) and (
        "cannot be checked until MIG is on" in str(foreseen["warnings"])
        or ("b200" in boards and "locked_memory_clocks" in str(policy))
    )
    if isinstance(result, GpuFleetError):
        event("failed at a write" if struck else "refused")
        assert state(host) == before, result
        assert str(result).endswith("Nothing was changed.")
        assert struck or blind or str(foreseen) == str(result)
    else:
        event("applied")
        assert blind or result["changes"] == foreseen["changes"]
        assert result["reboot_required"] == foreseen["reboot_required"]
        after = state(host)
        assert attempt(policy)["changes"] == []
        assert state(host) == after
