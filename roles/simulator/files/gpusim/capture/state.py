"""Puts a captured machine together, with notes on what the capture did not hold."""

from __future__ import annotations

import re
from typing import Any

from gpusim.boards import BOARDS, DEFAULT_DRIVER, DRIVERS
from gpusim.capture import values as v
from gpusim.capture.board import CapturedBoard, read_board
from gpusim.capture.mig import read_instances
from gpusim.capture.readings import read_readings
from gpusim.capture.refusals import read_refusals
from gpusim.capture.report import Report, attached_gpus, read_report
from gpusim.capture.values import Values
from gpusim.errors import SimulatorError
from gpusim.model import MAX_GPUS, Gpu, Node, new_state

_COMPUTE_MODES = {"default": 0, "exclusive thread": 1, "prohibited": 2, "exclusive process": 3}
_UUID = re.compile(r"GPU-[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_BUS_ID = re.compile(r"([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})\.([0-7])", re.IGNORECASE)
_NEVER_CAPTURED = ("clock locks", "API restrictions", "the default ECC mode", "the topology")
_MOST_LINKS = 18


def captured_state(path: str, seed: str, anyone_is_root: bool) -> dict[str, Any]:
    """The state of a machine. Its `notes` say where it may differ from the real one."""
    try:
        return _state(read_report(path), seed, anyone_is_root)
    except SimulatorError as error:
        raise SimulatorError(f"The capture {path} cannot be used. {error}") from None


def _state(report: Report, seed: str, anyone_is_root: bool) -> dict[str, Any]:
    count = len(report.gpus) + len(report.lost)
    if count > MAX_GPUS:
        raise SimulatorError(f"{count} GPUs are too many. Allowed: up to {MAX_GPUS}.")
    captured = [Values(entries) for entries in report.gpus]
    # Each GPU's values, or None for one that is lost.
    places: list[tuple[list[int] | None, Values | None]] = [(_address(values), values) for values in captured]
    if report.lost:
        places += [(_parse_address(bus_id), None) for bus_id in report.lost]
        places.sort(key=lambda place: place[0] or [])
    state = new_state([next(iter(BOARDS))] * count, DEFAULT_DRIVER, seed, anyone_is_root)
    state["notes"] = [*_set_driver(state, Values(report.header)), *_notes_on_file(report)]
    gpus_by_note: dict[str, list[str]] = {}
    for index, (address, values) in enumerate(places):
        try:
            notes = _fill(state, index, address, values or captured[0], lost=values is None)
        except SimulatorError as error:
            raise SimulatorError(f"GPU {index}: {error}") from None
        for note in notes:
            gpus_by_note.setdefault(note, []).append(str(index))
    state["notes"] += [f"GPU {','.join(indices)}: {note}" for note, indices in gpus_by_note.items()]
    state["notes"] += _set_identities(state, [values for _, values in places])
    return state


def _set_driver(state: dict[str, Any], header: Values) -> list[str]:
    """Driver 610 prints remarks after the versions, and has new names for them."""
    version = re.match(r"([0-9]{3})(\.[0-9]{1,4}){1,2}", header.text("(driver|kmd)_version") or "")
    if not version:
        return [f"The capture has no driver version, so the driver is {DRIVERS[DEFAULT_DRIVER][0]}."]
    cuda = re.match(r"([0-9]{1,2})\.([0-9]{1,2})", header.text("cuda(_umd)?_version") or "")
    nearest = min(DRIVERS, key=lambda branch: abs(int(branch) - int(version[1])))
    state.update(driver=version[1], driver_version=version[0])
    state["cuda_version"] = int(cuda[1]) * 1000 + int(cuda[2]) * 10 if cuda else DRIVERS[nearest][1]
    return [] if cuda else [f"The capture has no CUDA version, so it is that of driver {nearest}."]


def _notes_on_file(report: Report) -> list[str]:
    notes = ["The file has several reports, and the first is used."] if report.has_more else []
    attached, count = attached_gpus(report.header) or 0, len(report.gpus) + len(report.lost)
    if count < attached:
        notes.append(f"The machine has {attached} GPUs, and the capture only {count}.")
    return notes


def _parse_address(text: str) -> list[int] | None:
    found = _BUS_ID.fullmatch(text)
    return [int(part, 16) for part in found.groups()] if found else None


def _address(values: Values) -> list[int] | None:
    return _parse_address(values.text(r"pci/(pci_)?bus_id") or "") or _parse_address(values.text("id") or "")


def _fill(state: dict[str, Any], index: int, address: list[int] | None, values: Values, lost: bool) -> list[str]:
    """Makes one GPU of the state the captured one, and returns the notes on it."""
    board = read_board(values)
    stored = state["gpus"][index]
    stored.update(board=board.nearest, figures=board.figures, pci=address or stored["pci"])
    gpu = Node(state).gpus[index]
    gpu["ecc"] = dict.fromkeys(("current", "pending"), "ecc" in gpu.board.features)
    if lost:
        state["faults"].append({"kind": "lost", "gpu": index, "call": None, "code": None, "skip": 0, "times": None})
        return ["nvidia-smi could not open it. It is a lost board like the first that answered."]
    gpu["readings"] = {**read_readings(values), **_wiring(values, board), "refusals": read_refusals(values)}
    _set_modes(gpu, values)
    _set_volatile(gpu, values)
    borrowed = [*board.borrowed, *([] if address else ["the bus id"]), *_NEVER_CAPTURED]
    notes = [f"from the built-in {board.nearest}: {', '.join(borrowed)}."]
    if gpu["mig"]["instances"]:
        notes.append("the profiles of its MIG instances are inferred, and their places and UUIDs are made up.")
    if values.text(r"processes/(process_info/pid|process_id)"):
        notes.append("its processes are left out. Start some with gpusim job.")
    return notes


def _wiring(values: Values, board: CapturedBoard) -> dict[str, Any]:
    """No report shows NVLinks. A GPU with a fabric is on a switch, and a plug-in card is taken to have no bridge."""
    if values.supported("fabric/state"):
        return {"nvlinks": ["switch"] * _MOST_LINKS}
    name = board.figures.get("name", "")
    return {} if name == BOARDS[board.nearest].name or "SXM" in name else {"nvlinks": []}


def _set_modes(gpu: Gpu, values: Values) -> None:
    gpu["persistence"] = bool(values.switch("persistence_mode"))
    for mode in ("ecc", "mig"):
        current = values.switch(f"{mode}_mode/current(_{mode})?")
        pending = values.switch(f"{mode}_mode/pending(_{mode})?")
        if current is not None:
            gpu[mode].update(current=current, pending=current if pending is None else pending)
    if gpu["mig"]["current"]:
        gpu["mig"]["instances"] = read_instances(values, gpu.board, gpu["uuid"])


def _set_volatile(gpu: Gpu, values: Values) -> None:
    watts, module_watts = (values.number(section + v.REQUESTED_LIMIT) for section in (v.POWER, v.MODULE_POWER))
    clocks = values.clocks("applications_clocks")
    found = {
        "power_limit": watts and round(watts * 1000),
        "application_clocks": clocks and list(clocks),
        "auto_boost": values.switch("clock_policy/auto_boost_default"),
        "compute_mode": values.choice("compute_mode", _COMPUTE_MODES),
        "accounting": values.switch("accounting_mode"),
    }
    gpu["volatile"] = {name: value for name, value in found.items() if value not in (None, gpu.defaults()[name])}
    if module_watts and gpu.board.module_watts and module_watts != gpu.board.module_watts[1]:
        gpu["volatile"]["module_power_limit"] = round(module_watts * 1000)
    if gpu["volatile"] and not gpu["persistence"]:
        # Some client kept these settings alive on the real machine. It stays until a reset.
        gpu["readings"]["volatile_settings_kept"] = True


def _set_identities(state: dict[str, Any], captured: list[Values | None]) -> list[str]:
    """Published captures often have these masked. A GPU must still have a UUID and a minor number of its own."""
    uuids = [values.text("(gpu_)?uuid") if values else None for values in captured]
    minors = [values.integer("minor_number") if values else None for values in captured]
    spare_minors = (minor for minor in range(2 * MAX_GPUS) if minor not in minors)
    made_up = set()
    for index, (gpu, values, uuid, minor) in enumerate(zip(state["gpus"], captured, uuids, minors)):
        gpu["serial"] = ((values and values.text("serial(_number)?")) or gpu["serial"])[:29]
        gpu["minor"] = minor
        if minor is None or minor in minors[:index]:
            gpu["minor"] = next(spare_minors)
            made_up.add("minor numbers")
        if uuid and _UUID.fullmatch(uuid) and uuid not in uuids[:index]:
            gpu["uuid"] = uuid
        else:
            made_up.add("UUIDs")
    return [f"Missing or repeated {what} are made up." for what in sorted(made_up)]
