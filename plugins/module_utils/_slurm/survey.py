"""Works out a node's gres, has slurmd check them, and judges what the change would do to jobs. It changes nothing."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from .._errors import GpuFleetError, Invalid
from .._text import boolean, is_blank
from . import choices, devices, gres, gres_conf, nodes, staging
from .conf import Config
from .devices import NAMES, SHARING, Device, Place
from .gres_conf import Plan
from .service import GRES_REASON, reason_of
from .site import Site, gres_conf_beside

AUTODETECT = ("mig", "auto", "nvml", "nvidia", "off")
MIG_MINORS = "/proc/driver/nvidia-caps/mig-minors"
FENCING = "TaskPlugin=task/cgroup with ConstrainDevices=yes in cgroup.conf"
NO_MIG = (
    "This Slurm cannot schedule MIG devices. It needs AutoDetect=nvml (on Debian, the package slurm-wlm-nvml-plugin), "
    f"or else {FENCING}."
)


class Wishes(NamedTuple):
    choices: choices.Choices
    autodetect: str
    shared: bool
    expected: int | None
    edit: bool


def survey(site: Site, facts: Any, wishes: Wishes) -> dict[str, Any]:
    """`facts` is None to take our gres away."""
    plan, found = (_removal(site, wishes), []) if facts is None else _checked_plan(site, facts, wishes)
    if plan is None:
        return {"node": site.name, "pending": False, "plans": [], "impact": None, "settings": {}}
    slurm_conf, _, lines_change = _edited(site, plan)
    state = site.slurm.nodes([site.name]).get(site.name)
    wish, live = gres.parse(plan.gres), gres.parse(state.gres) if state else []
    names = sorted(plan.names)
    result: dict[str, Any] = {
        "node": site.name,
        "plans": [plan._asdict()],
        "settings": {
            "node": site.name,
            "gres": gres.render([entry for entry in wish if entry.amount]),
            "whole_gres": gres.render(gres.merge(site.gres, wish)),
            "gres_types": list(dict.fromkeys(entry.name for entry in wish if entry.amount)),
        },
    }
    if slurm_conf.changed and not wishes.edit:
        # gres.conf may go ahead of slurm.conf only while Slurm takes no notice of it.
        result["plans"] = [] if gres.counts(site.gres, names) else result["plans"]
        warning = (
            f"slurm.conf does not yet give {site.name} the Gres={result['settings']['whole_gres']} that it needs, or "
            "lacks a name in GresTypes=. Write it from slurm_gres_values, and run the role again."
        )
        return {**result, "pending": False, "waiting": True, "impact": None, "warnings": [warning]}
    settled = state and not state.has("INVALID_REG") and reason_of(state) != GRES_REASON
    pending = slurm_conf.changed or lines_change or gres.totals(live, names) != gres.totals(wish, names) or not settled
    return {**result, "pending": bool(pending), **_impact(site, live, wish, found)}


def _impact(site: Site, live: list[gres.Gres], wish: list[gres.Gres], found: Sequence[Device]) -> dict[str, Any]:
    """`ends_jobs` takes something away. `needs_idle` takes nothing, but Slurm kills or confuses GPU jobs even so."""
    names = [entry.name for entry in wish]
    before, after = gres.totals(live, names), gres.totals(wish, names)
    change = f"from {gres.render([entry for entry in live if entry.name in names])} to {gres.render(wish)}"
    if any(after.get(key, 0) < amount for key, amount in before.items()):
        # From 23.11 on, slurmctld crashes at every start on the record of a job with shares that its node has lost.
        unshares = any(key[0] != "gpu" and after.get(key, 0) < amount for key, amount in before.items())
        forget = unshares and site.slurm.version() >= (23, 11)
        return {"impact": "ends_jobs", "why": f"The gres of {site.name} change {change}", "forget": forget}
    if any(after[key] != before.get(key) for key in after if key[0] in {name for name, _ in before}):
        return {"impact": "needs_idle", "why": f"The gres of {site.name} change {change}"}
    if before and site.files and site.files != [device.files for device in found]:
        return {"impact": "needs_idle", "why": f"The GPUs of {site.name} get other numbers"}
    return {"impact": None}


def _removal(site: Site, wishes: Wishes) -> Plan | None:
    ours = [line for line in site.lines if gres_conf.marked_cards(line) is not None]
    # Shards and MPS cannot outlive their GPUs.
    return Plan(site.name, ",".join(f"{name}:0" for name in NAMES), (), 0, wishes.shared) if ours else None


def _edited(site: Site, plan: Plan) -> tuple[Config, Config, bool]:
    slurm_conf = Config(site.path)
    lines = gres_conf_beside(slurm_conf)
    changed = gres_conf.apply(lines, [plan], slurm_conf)
    nodes.set_gres(slurm_conf, {plan.nodes: plan.gres})
    return slurm_conf, lines, bool(changed)


def _checked_plan(site: Site, facts: Any, wishes: Wishes) -> tuple[Plan, list[Device]]:
    count = len(devices.cards(facts))
    _check_count(site, count, wishes.expected)
    sockets = site.sockets
    chosen = wishes.choices if sockets else wishes.choices._replace(cores=False)
    place = (Place(*sockets) if sockets else Place())._replace(mig_minors=_mig_minors())
    written = devices.from_facts(facts, chosen, place)
    shares = devices.shares(written, chosen)
    _check_sharing(site, shares)
    if any(device.is_mig for device in written) or (any(shares.values()) and site.cluster_has_mig):
        _check_mig_beside_sharing(site, any(shares.values()))
    refusals = []
    for method in _methods(wishes.autodetect, written, facts):
        detected = _detect(site).unused if method == "nvml" and any(device.is_mig for device in written) else None
        found = devices.from_facts(facts, chosen, place, detected)
        totals = devices.shares(found, chosen)
        lines = devices.conf_lines(found, chosen, method)
        plan = Plan(site.name, devices.gres_value(found, totals), lines, count, wishes.shared)
        refusal = _objection(site, found, method) or _slurmd_objection(site, plan, found, totals, method)
        if not refusal:
            return plan, found
        refusals.append(refusal)
    raise GpuFleetError(" ".join(refusals))


def _check_count(site: Site, count: int, expected: int | None) -> None:
    if expected is not None and count < expected:
        raise GpuFleetError(
            f"{site.name} shows {count} GPUs, and gpufleet_expected_gpus is {expected}. "
            "Slurm gets none of them until all are there."
        )
    if count < site.cards and count != expected:
        raise GpuFleetError(
            f"{site.name} shows {count} GPUs, and Slurm knows of {site.cards}, so one may be lost. "
            f"If it was taken out on purpose, set gpufleet_expected_gpus: {count} for this host."
        )


def _check_sharing(site: Site, totals: Mapping[str, int]) -> None:
    selector = (site.slurm_conf.get("SelectType") or "cons_tres").lower()
    asked = [name for name, total in totals.items() if total]
    if asked and not selector.endswith("cons_tres"):
        raise Invalid(f"The gres {asked[0]} needs SelectType=select/cons_tres, and slurm.conf has {selector}.")
    for other, _ in gres.counts(site.gres, [name for name in SHARING if asked and name not in totals]):
        variable = "slurm_gres_shards_per_gpu" if other == "shard" else "slurm_gres_mps_per_gpu"
        raise Invalid(f"{site.name} has {other}, and Slurm cannot share a GPU in two ways. Set {variable}: 0.")


def _check_mig_beside_sharing(site: Site, asked: bool) -> None:
    if (asked or set(SHARING) & set(site.slurm_conf.words("GresTypes"))) and site.slurm.version() < (23, 2):
        raise GpuFleetError(
            "Before 23.02, Slurm cannot schedule MIG devices in a cluster with shard or mps in GresTypes=: it counts "
            "each as three GPUs. Upgrade Slurm, or do without one of the two."
        )


def _mig_minors() -> dict[str, int]:
    with contextlib.suppress(OSError):
        return {path: int(minor) for path, minor in re.findall(r"(\S+) ([0-9]+)", Path(MIG_MINORS).read_text())}
    return {}


def _methods(autodetect: str, found: Sequence[Device], facts: Mapping[str, Any]) -> list[str | None]:
    """The values of AutoDetect to try in turn. None stands for written lines."""
    split = any(device.is_mig for device in found)
    if not found or autodetect == "off" or (autodetect == "mig" and not split):
        return [None]
    if autodetect in ("nvml", "nvidia"):
        return [autodetect]
    # AutoDetect=nvidia sees neither MIG nor NVLink.
    linked = any(cell.startswith("NV") for row in (facts.get("topology") or {}).get("links") or () for cell in row)
    return ["nvml", None] if split or linked else ["nvml", "nvidia", None]


def _objection(site: Site, found: list[Device], method: str | None) -> str | None:
    # slurmd would wait 20 seconds for each of these, and then stop.
    missing = [file for device in found for file in device.files if not os.path.exists(file)]
    if method:
        stranger = next((device for device in found if device.type.lower() not in device.detected), None)
        if stranger:
            return f"AutoDetect needs a type that is a part of {stranger.detected}, which {stranger.type} is not."
    elif any(device.is_mig for device in found) and not site.fences_devices:
        return f"Written lines for MIG devices need {FENCING}."
    elif devices.by_type(found) != found and not site.fences_devices:
        return (
            f"The GPU types of {site.name} alternate ({', '.join(device.type for device in found)}). Slurm numbers "
            "written lines type by type, so jobs would use the wrong card. Set slurm_gres_autodetect: nvml, or "
            "ConstrainDevices=yes in cgroup.conf, or give all cards one type in slurm_gres_types."
        )
    elif missing:
        return (
            f"{missing[0]} does not exist, and slurmd does not start without it. Have nvidia-persistenced or "
            "nvidia-modprobe create it, now and at every boot before slurmd."
        )
    return None


def _slurmd_objection(
    site: Site, plan: Plan, found: Sequence[Device], totals: Mapping[str, int], method: str | None
) -> str | None:
    slurm_conf, lines, _ = _edited(site, plan)
    records, _, remarks, refused = staging.ask_slurmd(site.slurm, slurm_conf, lines, site.name)
    problems = staging.differences(records, found, totals, bool(method))
    if not problems and not refused:
        return None
    tried = f"AutoDetect={method}" if method else "the new lines"
    return f"slurmd -G does not accept {tried}: {'; '.join([*remarks, *problems[:4]]).rstrip('.')}."


def check_mig(site: Site, policy: Mapping[str, Any], autodetect: str) -> None:
    """Refuses a policy with MIG where Slurm could not schedule the result."""
    parts = [policy, *(part for part in policy.get("overrides") or () if isinstance(part, Mapping))]
    layouts = [part.get("mig") for part in parts]
    if all(is_blank(layout) or boolean(layout) is False for layout in layouts):
        return
    if any(layout == {} or boolean(layout) for layout in layouts):
        raise Invalid("MIG with no instances leaves Slurm nothing to schedule. Give a layout, such as {3g.40gb: 2}.")
    _check_mig_beside_sharing(site, asked=False)
    if autodetect in ("mig", "auto", "off") and site.fences_devices:
        return
    said = f"slurm_gres_autodetect is {autodetect}"
    if autodetect in ("mig", "auto", "nvml"):
        answer = _detect(site)
        if answer.unused:
            return
        said = f"slurmd -G says: {'; '.join(answer.remarks[:2]).rstrip('.') or 'no GPU found'}"
    raise GpuFleetError(f"{NO_MIG} {said}.")


def _detect(site: Site) -> staging.Answer:
    """Has AutoDetect=nvml list every device, by asking for a type that none has."""
    slurm_conf, lines, _ = _edited(
        site, Plan(site.name, "gpu:none-such:1,shard:0,mps:0", ["AutoDetect=nvml"], 0, False)
    )
    return staging.ask_slurmd(site.slurm, slurm_conf, lines, site.name)
