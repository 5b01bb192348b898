"""Seeded random histories of a node, against a model of the rule for power."""

import random
from dataclasses import dataclass, replace

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.session import NvmlOptions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._nvml.worker import with_nvml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.apply import drift, reapply
from support.engine import apply, roll_out
from support.power import WRITE, cap, killed, limits, share

MINIMUM, DEFAULT = 200, 700
WATTS = (200, 300, 400, 500, 600, 700)
CAPS = {"min": 200, "100": 100, "300": 300, "400": 400, "80%": 560, "-20%": None, "-50%": None}
FAULTS = (("fail", WRITE), ("ignore", WRITE), ("fail", "GetPowerManagementLimit"), ("lost", None))
SEEDS, STEPS = range(6), 25


@dataclass(frozen=True)
class Model:
    """Two GPUs. The stored policy has a limit for the first only."""

    policy: int = DEFAULT
    requests: tuple = (DEFAULT, DEFAULT)
    shares: tuple = ()
    cap: str = ""
    overruled: bool = False  # The first GPU's limit was set by hand under a cap or a budget.

    @property
    def bound(self):
        return bool(self.cap or self.shares)

    def limits(self):
        found = map(min, self.requests, self.shares or self.requests)
        if self.cap:
            found = [min(one, CAPS[self.cap] or one * (100 + int(self.cap[:-1])) // 100) for one in found]
        return [max(one, MINIMUM) for one in found]

    def with_policy(self, watts):
        return replace(self, policy=watts, requests=(watts, self.requests[1]), overruled=False)

    def reshared(self, **ceilings):
        """A lift and a budget go by the policy, unless that was overruled under them."""
        model = replace(self if self.overruled else self.with_policy(self.policy), **ceilings)
        return replace(model, overruled=model.overruled and model.bound)


def store_policy(watts):
    return roll_out({"persistence_mode": True, "overrides": [{"gpus": 0, "power_limit": watts}]})


def next_step(rng, host, model):
    """Its name, what it does, and the model after it."""
    kind = rng.choice(["policy", "hand", "budget", "cap", "cap", "reboot", *["lift"] * 2 * bool(model.cap)])
    watts = rng.choice(WATTS)
    if kind == "policy":
        return f"policy {watts}", lambda: store_policy(watts), model.with_policy(watts)
    if kind == "hand":
        after = replace(model, requests=(watts, watts), overruled=model.bound)
        return f"hand {watts}", lambda: apply(power_limit=watts), after
    if kind == "budget":
        shares = () if model.shares and rng.random() < 0.5 else (watts, rng.choice(WATTS))
        return f"budget {shares}", lambda: share(host, shares), model.reshared(shares=shares)
    if kind == "cap":
        limit = rng.choice(list(CAPS))
        return f"cap {limit}", lambda: cap(limit), replace(model, cap=limit)
    if kind == "lift":
        return "lift", lambda: cap("off"), model.reshared(cap="")
    host.reboot()
    after = model.with_policy(model.policy)
    return (
        "reboot",
        lambda: reapply(NvmlOptions()),
        after if model.bound else replace(after, requests=(model.policy, DEFAULT)),
    )


def complains(result):
    return any(result.get(key) for key in ("uncapped", "still_capped", "errors", "lost", "notes"))


def disturbed(rng, host, action, history):
    """How the action ended under a kill or a fault: done, unchanged or unfinished."""
    if rng.random() < 0.5:
        step = rng.randint(1, 10)
        history.append(f"(killed at step {step})")
        return "unfinished" if killed(action, lambda number: number == step) else "done"
    (kind, call), gpu, skip = rng.choice(FAULTS), rng.randrange(2), rng.choice((0, 0, 1, 2))
    times = rng.choice((1, None)) if call else None
    history.append(f"({kind} {call} on {gpu}, skip {skip}, times {times})")
    host.fault(kind, gpu=gpu, call=call, skip=skip, times=times)
    try:
        return "unfinished" if complains(action()) else "done"
    except GpuFleetError as error:
        return "unchanged" if error.unchanged else "unfinished"
    finally:
        host.clear_faults()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_limits_follow_the_rule_through_any_history(pair, seed):
    rng, model, history = random.Random(seed), Model(), []
    store_policy(model.policy)
    for _ in range(STEPS):
        name, action, after = next_step(rng, pair, model)
        history.append(name)
        before = limits(pair)
        end = disturbed(rng, pair, action, history) if rng.random() < 0.5 else None
        if end == "unfinished":
            assert all(one <= max(others) for one, *others in zip(limits(pair), before, after.limits())), history
        if end in (None, "unfinished"):
            action()
        model = model if end == "unchanged" else after
        assert limits(pair) == model.limits(), " ".join(history)
    store_policy(model.policy)
    assert with_nvml(NvmlOptions(), drift)["changes"] == [], history
