"""From the budgets and what the nodes told, to each node's share. It changes nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Collection, Mapping, Sequence, TypedDict

from ...module_utils._base.errors import Invalid
from ...module_utils._base.values import did_you_mean, quoted
from .budgets import VARIABLE, Budgets, show_watts
from .sharing import Claim, share

if TYPE_CHECKING:
    from ...module_utils._power.budget import NodeReading

_MOST_NAMES = 10


class HostShare(TypedDict):
    """In milliwatts: the budgets of the host's groups, and each GPU's share by UUID."""

    groups: dict[str, int]
    shares: dict[str, int]


class GroupPlan(TypedDict):
    """In milliwatts. Each of the `unread_hosts` counts as `largest_host`, and each unread GPU as `largest_gpu`."""

    budget: int
    hosts: list[str]
    unread_hosts: list[str]
    largest_host: int
    unread_gpus: int
    largest_gpu: int


class BudgetPlan(TypedDict):
    hosts: dict[str, HostShare]  # Only those that the budgets concern.
    groups: dict[str, GroupPlan]
    removed: list[str]


def plan_budgets(
    given: Budgets | None, inventory: Mapping[str, Sequence[str]], readings: Mapping[str, NodeReading | None]
) -> BudgetPlan:
    """`readings` has each host of the run, with None for one that could not be read.

    A budget that the nodes have stored stays in force until it is named, and is shared anew where it overlaps.
    """
    stored: dict[str, int] = {}
    holders: dict[str, list[str]] = {}
    for host, reading in readings.items():
        for name, budget in (reading["groups"] if reading else {}).items():
            stored[name] = min(budget, stored.get(name, budget))  # They differ where a host missed a run.
            holders.setdefault(name, []).append(host)
    budgets = {**stored, **(dict.fromkeys(stored) if given is None else given)}
    reach = {name: [*inventory.get(name, ()), *holders.get(name, ())] for name in budgets}
    names = _overlapping(stored if given is None else given, reach)
    for name in names:
        _check_group(name, budgets[name], name in stored, inventory, readings)
    concerned = {host for name in names for host in reach[name]}
    hosts: dict[str, HostShare] = {
        host: {"groups": {}, "shares": {}} for host in readings if given is None or host in concerned
    }
    groups = {}
    for name in names:
        budget_or_off = budgets[name]
        if budget_or_off is not None:
            groups[name] = _plan_group(name, budget_or_off, inventory[name], readings)
            for host in inventory[name]:
                hosts[host]["groups"][name] = budget_or_off
    _share_out(hosts, groups, readings)
    return {"hosts": hosts, "groups": groups, "removed": [name for name in names if name not in groups]}


def _overlapping(start: Collection[str], reach: Mapping[str, Sequence[str]]) -> list[str]:
    """Those groups, and all that share a host with one of them, however indirectly."""
    groups_of: dict[str, list[str]] = {}
    for name, hosts in reach.items():
        for host in hosts:
            groups_of.setdefault(host, []).append(name)
    found, waiting = set(start), list(start)
    while waiting:
        for host in reach[waiting.pop()]:
            new = set(groups_of.pop(host, ())) - found
            found |= new
            waiting += new
    return sorted(found)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _check_group(
    name: str, budget: int | None, stored: bool, inventory: Mapping[str, Sequence[str]], run: Collection[str]
) -> None:
    members = inventory.get(name, ())
    if not members and stored and budget:
        raise Invalid(
            f"The nodes have a budget of {show_watts(budget / 1000)} for the group {name}, in which the inventory has "
            f"no host. To remove it, add `{name}: off` to {VARIABLE}."
        )
    if not members and not stored and (budget or name not in inventory):
        known = sorted(group for group, hosts in inventory.items() if hosts)
        raise Invalid(
            f"{VARIABLE} has {'a budget of ' + show_watts(budget / 1000) if budget else 'off'} for {quoted(name)}, "
            f"and the inventory has no host in such a group.{did_you_mean(name, known)} Its groups: {_some(known)}."
        )
    missing = [host for host in members if host not in run]
    if missing:
        whose = f"the group {name}, whose stored budget it affects" if stored else f"the group {name}"
        raise Invalid(
            f"This run covers {len(members) - len(missing)} of the {len(members)} hosts of {whose}, and a budget is "
            f"shared among all of them. It leaves out {_some(missing)}. Widen --limit or gpufleet_hosts, or use a "
            "group that has only the GPU hosts."
        )


def _plan_group(
    name: str, budget: int, members: Sequence[str], readings: Mapping[str, NodeReading | None]
) -> GroupPlan:
    read = [reading for reading in map(readings.get, members) if reading]
    largest_gpu = max((gpu["maximum"] for reading in read for gpu in reading["gpus"]), default=0)
    if not largest_gpu:
        raise Invalid(f"No GPU of the group {name} could be read, so its budget cannot be shared: {_some(members)}.")
    group: GroupPlan = {
        "budget": budget,
        "hosts": list(members),
        "unread_hosts": [host for host in members if not readings[host]],
        "largest_host": max(
            sum(gpu["maximum"] for gpu in one["gpus"]) + len(one["unknown"]) * largest_gpu for one in read
        ),
        "unread_gpus": sum(len(reading["unknown"]) for reading in read),
        "largest_gpu": largest_gpu,
    }
    minimums = [gpu["minimum"] for reading in read for gpu in reading["gpus"]]
    if sum(minimums) + reserved(group) > budget:
        raise Invalid(
            f"The budget of {show_watts(budget / 1000)} for {name} cannot be met: the minimum limits of its "
            f"{len(minimums)} GPUs come to {show_watts(sum(minimums) / 1000)}. "
            + "".join(f"{sentence} " for sentence in assumptions(group))
            + f"Allowed: at least {(sum(minimums) + reserved(group)) / 1000:.12g} W."
        )
    return group


def reserved(group: GroupPlan) -> int:
    return len(group["unread_hosts"]) * group["largest_host"] + group["unread_gpus"] * group["largest_gpu"]


def assumptions(group: GroupPlan) -> list[str]:
    """How what could not be read was counted."""
    sentences = []
    if group["unread_hosts"]:
        sentences.append(
            f"Each host that could not be read counts as the group's largest at its maximum limits, "
            f"{show_watts(group['largest_host'] / 1000)}: {_some(group['unread_hosts'])}."
        )
    if group["unread_gpus"]:
        sentences.append(
            f"Each GPU that tells no limit counts as the group's largest at its maximum, "
            f"{show_watts(group['largest_gpu'] / 1000)}: {group['unread_gpus']} in all."
        )
    return sentences


def _share_out(
    hosts: Mapping[str, HostShare], groups: Mapping[str, GroupPlan], readings: Mapping[str, NodeReading | None]
) -> None:
    claims, places = [], []
    for name, host in hosts.items():
        reading, its_groups = readings[name], tuple(host["groups"])
        for gpu in reading["gpus"] if reading and its_groups else ():
            claims.append(Claim(gpu["minimum"], max(gpu["request"], gpu["minimum"]), its_groups))
            places.append((host["shares"], gpu["uuid"]))
    room = {name: group["budget"] - reserved(group) for name, group in groups.items()}
    for (shares, uuid), milliwatts in zip(places, share(claims, room)):
        shares[uuid] = milliwatts
