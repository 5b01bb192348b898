"""Works out a node's gres, has slurmd check them, and judges what the change would do to jobs. It changes nothing."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any, Collection, Mapping, NamedTuple, Sequence, TypedDict

from ..._base.errors import GpuFleetError, Invalid
from ..._base.maintenance_record import GRES_REASON, OutOfService
from ..._base.values import boolean, is_blank
from ..conf import gres, gres_conf, nodes
from ..conf.editor import Config
from ..conf.gres_conf import Plan
from ..local_node import LocalNode, gres_conf_beside
from ..node_state import reason_of
from . import choices, devices, exclusion, site_lines, staging
from .devices import NAMES, SHARING, Device, Place

AUTODETECT = ("mig", "auto", "nvml", "nvidia", "off")
NO_GRES = ",".join(f"{name}:0" for name in NAMES)
MIG_MINORS = "/proc/driver/nvidia-caps/mig-minors"
FENCING = "TaskPlugin=task/cgroup with ConstrainDevices=yes in cgroup.conf"
NO_MIG = (
    "This Slurm cannot schedule MIG devices. It needs AutoDetect=nvml (on Debian, the package slurm-wlm-nvml-plugin), "
    f"or else {FENCING}."
)


class GresOptions(NamedTuple):
    choices: choices.Choices
    autodetect: str
    shared: bool
    expected: int | None
    edit: bool
    excluded: Collection[int] | None = None  # By index. None keeps out the cards that are out.


class GresPlan(TypedDict, total=False):
    node: str
    configless: bool
    plans: list[dict[str, Any]]  # Empty if there is nothing to write.
    settings: dict[str, Any]  # What slurm.conf has to say of the node.
    pending: bool  # The files or the running daemons differ from the plan.
    waiting: bool  # Editing is off, and the site has yet to put the values into slurm.conf.
    impact: str | None
    why: str
    out_of_service: OutOfService | None
    drained_for_gres: bool  # An earlier run of the role has left the node out of service.
    wait_for_job_purge: bool  # The controller must first purge the records of the node's ended jobs.
    warnings: list[str]


def plan_gres(node: LocalNode, facts: Any, gres_options: GresOptions) -> GresPlan:
    """`facts` is None to take our gres away."""
    warnings: list[str] = []
    plan, found = (
        (_removal(node, gres_options), []) if facts is None else _checked_plan(node, facts, gres_options, warnings)
    )
    if plan is None:
        return {"node": node.name, "pending": False, "plans": [], "impact": None, "settings": {}}
    slurm_conf, _, lines_change = _edited(node, plan)
    state = node.slurm.nodes([node.name]).get(node.name)
    desired, live = gres.parse(plan.gres), gres.parse(state.gres) if state else []
    names = sorted(plan.names)
    result: GresPlan = {
        "node": node.name,
        "plans": [plan._asdict()],
        "warnings": warnings,
        "settings": {
            "node": node.name,
            "gres": gres.render([entry for entry in desired if entry.amount]),
            "whole_gres": gres.render(gres.merge(node.gres, desired)),
            "gres_types": list(dict.fromkeys(entry.name for entry in desired if entry.amount)),
        },
    }
    if slurm_conf.changed and not gres_options.edit:
        # gres.conf may go ahead of slurm.conf only while Slurm takes no notice of it.
        result["plans"] = [] if gres.counts(node.gres, names) else result["plans"]
        warning = (
            f"slurm.conf does not yet give {node.name} the Gres={result['settings']['whole_gres']} that it needs, or "
            "lacks a name in GresTypes=. Write it from slurm_gres_values, and run the role again."
        )
        return {**result, "pending": False, "waiting": True, "impact": None, "warnings": [*warnings, warning]}
    drained = bool(state and (reason_of(state) or "").startswith(GRES_REASON))
    settled = state and not state.has("INVALID_REG") and not drained
    pending = (
        slurm_conf.changed or lines_change or gres.totals(live, names) != gres.totals(desired, names) or not settled
    )
    return {**result, "pending": bool(pending), "drained_for_gres": drained, **_impact(node, live, desired, found)}


def _impact(node: LocalNode, live: list[gres.Gres], desired: list[gres.Gres], found: Sequence[Device]) -> GresPlan:
    """`ends_jobs` takes something away. `needs_idle` takes nothing, but Slurm kills or confuses GPU jobs even so."""
    names = [entry.name for entry in desired]
    before, after = gres.totals(live, names), gres.totals(desired, names)
    change = f"from {gres.render([entry for entry in live if entry.name in names])} to {gres.render(desired)}"
    if any(after.get(key, 0) < amount for key, amount in before.items()):
        # From 23.11 on, slurmctld crashes at every start on the record of a job with shares that its node has lost.
        unshares = any(key[0] != "gpu" and after.get(key, 0) < amount for key, amount in before.items())
        purge = unshares and node.slurm.version() >= (23, 11)
        return {"impact": "ends_jobs", "why": f"The gres of {node.name} change {change}", "wait_for_job_purge": purge}
    if any(after[key] != before.get(key) for key in after if key[0] in {name for name, _ in before}):
        return {"impact": "needs_idle", "why": f"The gres of {node.name} change {change}"}
    if before and node.files and node.files != [device.files for device in found]:
        return {"impact": "needs_idle", "why": f"The GPUs of {node.name} get other numbers"}
    return {"impact": None}


def _removal(node: LocalNode, gres_options: GresOptions) -> Plan | None:
    ours = [line for line in node.lines if gres_conf.mark_of(line)]
    # Shards and MPS cannot outlive their GPUs.
    return Plan(node.name, NO_GRES, (), 0, gres_options.shared) if ours else None


def _edited(node: LocalNode, plan: Plan) -> tuple[Config, Config, bool]:
    slurm_conf = Config(node.path)
    lines = gres_conf_beside(slurm_conf)
    changed = gres_conf.apply(lines, [plan], slurm_conf)
    nodes.set_gres(slurm_conf, {plan.nodes: plan.gres})
    return slurm_conf, lines, bool(changed)


def _checked_plan(
    node: LocalNode, facts: Any, gres_options: GresOptions, warnings: list[str]
) -> tuple[Plan, list[Device]]:
    gpus = devices.listed(facts)
    excluded = _excluded(node, facts, gres_options.excluded, warnings)
    without = [gpu["pci_bus_id"] for gpu in gpus if gpu["index"] in excluded and gpu.get("pci_bus_id")]
    facts, count = exclusion.without(facts, excluded), len(gpus)
    devices.cards(facts)
    _check_count(node, count, gres_options.expected)
    sockets = node.sockets
    chosen = gres_options.choices if sockets else gres_options.choices._replace(cores=False)
    place = (Place(*sockets) if sockets else Place())._replace(mig_minors=_mig_minors())
    written = devices.from_facts(facts, chosen, place)
    shares = devices.shares(written, chosen)
    _check_sharing(node, shares)
    if any(device.is_mig for device in written) or (any(shares.values()) and node.cluster_has_mig):
        _check_mig_beside_sharing(node, any(shares.values()))
    refusals = []
    for method in _methods(gres_options.autodetect, written, facts):
        detected = _detect(node).unused if method == "nvml" and any(device.is_mig for device in written) else None
        found = devices.from_facts(facts, chosen, place, detected)
        totals = devices.shares(found, chosen)
        replaced = [line for line in node.lines if not gres_conf.is_general(line, gres_options.shared)]
        lines, site_flags = site_lines.carry_on(
            devices.conf_lines(found, chosen, method), found, replaced, own_flags=bool(chosen.flags)
        )
        value = devices.gres_value(found, totals)
        plan = Plan(node.name, value, lines, count, gres_options.shared, without, site_flags)
        refusal = _objection(node, found, method) or _slurmd_objection(node, plan, found, totals, method)
        if not refusal:
            return plan, found
        refusals.append(refusal)
    raise GpuFleetError(" ".join(refusals))


def _excluded(node: LocalNode, facts: Any, named: Collection[int] | None, warnings: list[str]) -> Collection[int]:
    gpus = devices.listed(facts)
    if named is None:
        devices.cards(facts)  # A lost GPU would pass for one that is left out.
    excluded = exclusion.left_out(node, gpus) if named is None else named
    if named is None and excluded:
        warnings.append(
            f"Slurm does not have GPU {', '.join(map(str, sorted(excluded)))} of {node.name}, and that stays so. "
            "Name them in slurm_gres_exclude to confirm it, or set that to [] to add them."
        )
    danger = None if node.fences_devices else exclusion.misnumbering(gpus, excluded)
    offered = {minor for _, minor in node.offer.devices}
    if danger and named and offered != {gpu["minor"] for gpu in gpus if gpu["index"] not in excluded}:
        raise Invalid(f"slurm_gres_exclude: {danger} Leave out the last cards, or set {FENCING}.")
    if danger:
        warnings.append(f"{node.name}: {danger} Set {FENCING}.")
    return excluded


def _check_count(node: LocalNode, count: int, expected: int | None) -> None:
    if expected is not None and count < expected:
        raise GpuFleetError(
            f"{node.name} shows {count} GPUs, and gpufleet_expected_gpus is {expected}. "
            "Slurm gets none of them until all are there."
        )
    if count < node.cards and count != expected:
        raise GpuFleetError(
            f"{node.name} shows {count} GPUs, and Slurm knows of {node.cards}, so one may be lost. "
            f"If it was taken out on purpose, set gpufleet_expected_gpus: {count} for this host."
        )


def _check_sharing(node: LocalNode, totals: Mapping[str, int]) -> None:
    selector = (node.slurm_conf.get("SelectType") or "cons_tres").lower()
    asked = [name for name, total in totals.items() if total]
    if asked and not selector.endswith("cons_tres"):
        raise Invalid(f"The gres {asked[0]} needs SelectType=select/cons_tres, and slurm.conf has {selector}.")
    for other, _ in gres.counts(node.gres, [name for name in SHARING if asked and name not in totals]):
        variable = "slurm_gres_shards_per_gpu" if other == "shard" else "slurm_gres_mps_per_gpu"
        raise Invalid(f"{node.name} has {other}, and Slurm cannot share a GPU in two ways. Set {variable}: 0.")


def _check_mig_beside_sharing(node: LocalNode, asked: bool) -> None:
    if (asked or set(SHARING) & set(node.slurm_conf.words("GresTypes"))) and node.slurm.version() < (23, 2):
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


def _objection(node: LocalNode, found: list[Device], method: str | None) -> str | None:
    # slurmd would wait 20 seconds for each of these, and then stop.
    missing = [file for device in found for file in device.files if not os.path.exists(file)]
    if method:
        stranger = next((device for device in found if device.type.lower() not in device.detected), None)
        if stranger:
            return f"AutoDetect needs a type that is a part of {stranger.detected}, which {stranger.type} is not."
    elif any(device.is_mig for device in found) and not node.fences_devices:
        return f"Written lines for MIG devices need {FENCING}."
    elif devices.by_type(found) != found and not node.fences_devices:
        return (
            f"The GPU types of {node.name} alternate ({', '.join(device.type for device in found)}). Slurm numbers "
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
    node: LocalNode, plan: Plan, found: Sequence[Device], totals: Mapping[str, int], method: str | None
) -> str | None:
    slurm_conf, lines, _ = _edited(node, plan)
    answer = staging.ask_slurmd(node.slurm, slurm_conf, lines, node.name)
    problems = staging.differences(answer.records, found, totals, bool(method))
    if answer.refused and not answer.status:
        # What slurmd also says of this node without any GPU is not about our lines.
        slurm_conf, lines, _ = _edited(node, Plan(node.name, NO_GRES, (), 0, plan.shared))
        usual = staging.ask_slurmd(node.slurm, slurm_conf, lines, node.name).remarks
        answer = answer._replace(remarks=[remark for remark in answer.remarks if remark not in usual])
    if not problems and not answer.refused:
        return None
    remarks = [*answer.remarks[:5], *([f"slurmd -G ended with status {answer.status}"] if answer.status else [])]
    tried = f"AutoDetect={method}" if method else "the new lines"
    return f"slurmd -G does not accept {tried}: {'; '.join([*remarks, *problems[:4]]).rstrip('.')}."


def check_mig(node: LocalNode, policy: Mapping[str, Any], autodetect: str) -> None:
    """Refuses a policy with MIG where Slurm could not schedule the result."""
    parts = [policy, *(part for part in policy.get("overrides") or () if isinstance(part, Mapping))]
    layouts = [part.get("mig") for part in parts]
    if all(is_blank(layout) or boolean(layout) is False for layout in layouts):
        return
    if any(layout == {} or boolean(layout) for layout in layouts):
        raise Invalid("MIG with no instances leaves Slurm nothing to schedule. Give a layout, such as {3g.40gb: 2}.")
    _check_mig_beside_sharing(node, asked=False)
    if autodetect in ("mig", "auto", "off") and node.fences_devices:
        return
    said = f"slurm_gres_autodetect is {autodetect}"
    if autodetect in ("mig", "auto", "nvml"):
        answer = _detect(node)
        if answer.unused:
            return
        said = f"slurmd -G says: {'; '.join(answer.remarks[:2]).rstrip('.') or 'no GPU found'}"
    raise GpuFleetError(f"{NO_MIG} {said}.")


def _detect(node: LocalNode) -> staging.Answer:
    """Has AutoDetect=nvml list every device, by asking for a type that none has."""
    slurm_conf, lines, _ = _edited(
        node, Plan(node.name, "gpu:none-such:1,shard:0,mps:0", ["AutoDetect=nvml"], 0, False)
    )
    return staging.ask_slurmd(node.slurm, slurm_conf, lines, node.name)
