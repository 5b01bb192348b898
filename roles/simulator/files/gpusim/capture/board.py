"""A captured GPU's board: the nearest built-in one, and the figures in which it differs."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from gpusim import boards
from gpusim.boards import BOARDS, Board, clock_steps
from gpusim.capture import values as v
from gpusim.capture.values import Values
from gpusim.errors import SimulatorError

_ARCHITECTURES = {
    "kepler": boards.KEPLER,
    "maxwell": boards.MAXWELL,
    "pascal": boards.PASCAL,
    "volta": boards.VOLTA,
    "turing": boards.TURING,
    "ampere": boards.AMPERE,
    "ada": boards.ADA,
    "hopper": boards.HOPPER,
    "blackwell": boards.BLACKWELL,
    "rubin": boards.RUBIN,
}
# Old drivers do not print the architecture. Each of these PCI device ids starts a range that has one.
_FIRST_DEVICE_IDS = {
    0x0000: boards.KEPLER,
    0x1340: boards.MAXWELL,
    0x15F0: boards.PASCAL,
    0x1600: boards.MAXWELL,
    0x1B00: boards.PASCAL,
    0x1D80: boards.VOLTA,
    0x1E00: boards.TURING,
    0x2080: boards.AMPERE,
    0x2180: boards.TURING,
    0x2200: boards.AMPERE,
    0x2680: boards.ADA,
    0x2900: boards.BLACKWELL,
}
_CAPABILITIES = {boards.MAXWELL: (5, 2), boards.PASCAL: (6, 1)}
# The value that shows each feature.
_FEATURES = {
    "serial": r"serial(_number)?",
    "ecc": v.ECC_MODE,
    "mig": v.MIG_MODE,
    "application_clocks": r"default_applications_clocks/graphics(_clock)?",
    "auto_boost": r"clock_policy/auto_boost_default",
    "page_retirement": v.RETIREMENT,
    "row_remap": v.REMAPPING,
    "memory_temperature": v.MEMORY_TEMPERATURE,
    "fan": r"fan_speed",
}
_LOCKS_SINCE = {"locked_gpu_clocks": boards.VOLTA, "locked_memory_clocks": boards.AMPERE}
# Shutdown, slowdown, the memory's maximum and the GPU's maximum: the word in XML, and the words in text.
_HEAT_LIMITS = (
    ("max", "gpu_shutdown"),
    ("slow", "gpu_slowdown"),
    ("max_mem", "memory_max_operating"),
    ("max_gpu", "gpu_max_operating"),
)
_WORDS = {
    "name": "the name",
    "architecture": "the architecture",
    "device_id": "the PCI device id",
    "memory_mib": "the memory size",
    "watts": "the power range",
    "default_clocks": "the default clocks",
    "max_clocks": "the maximum clocks",
    "pcie_generation": "the PCIe generation",
    "pcie_width": "the PCIe width",
    "heat_limits": "the temperature limits",
}
# No report tells that MIG cuts a board into four slices, not seven. The multiprocessors of one, by the board's name.
_QUARTERED = {r"\bA30X?\b": 14, r"\bRTX PRO 6000": 46}
_MAX_MHZ = 100_000
_NAME_BYTES = 63


class CapturedBoard(NamedTuple):
    """`borrowed` names what the report lacks, and so comes from the built-in board `nearest`."""

    nearest: str
    figures: dict[str, Any]
    borrowed: list[str]


def read_board(values: Values) -> CapturedBoard:
    device_id = _device_id(values)
    architecture = _architecture(values, device_id)
    shown = {name: values.supported(pattern) for name, pattern in _FEATURES.items()}
    if values.switch(v.MIG_MODE) and not shown["row_remap"]:
        shown["row_remap"] = None  # MIG hides it.
    key = min(BOARDS, key=lambda key: _distance(BOARDS[key], values, device_id, architecture, shown))
    nearest = BOARDS[key]
    name = values.text("product_name")
    found = {
        "name": name and name.encode()[:_NAME_BYTES].decode(errors="ignore"),
        "architecture": architecture,
        "device_id": device_id,
        "memory_mib": values.integer(v.MEMORY) or None,
        "watts": _watts(values, v.POWER),
        "default_clocks": values.clocks("default_applications_clocks"),
        "max_clocks": values.clocks("max_clocks"),
        "pcie_generation": values.integer(v.GENERATION + "(max_device_link_gen|device_max)")
        or values.integer(v.TOP_GENERATION),
        "pcie_width": values.integer(v.CURRENT_WIDTH),
        "heat_limits": _heat_limits(values),
    }
    figures: dict[str, Any] = {name: figure for name, figure in found.items() if figure is not None}
    borrowed = [_WORDS[name] for name, figure in found.items() if figure is None]
    borrowed += [f"whether it has {name.replace('_', ' ')}" for name, has in shown.items() if has is None]
    if values.error(_FEATURES["application_clocks"]):  # Nothing is borrowed for calls that are refused.
        borrowed = [
            one for one in borrowed if one not in (_WORDS["default_clocks"], "whether it has application clocks")
        ]
    architecture = architecture or nearest.architecture
    figures.update(
        capability=_CAPABILITIES.get(architecture, nearest.capability),
        features=_features(values, nearest, architecture, shown),
        module_watts=_watts(values, v.MODULE_POWER),
        remap_banks=int(sum(values.numbers(v.HISTOGRAM + r"\w+"))) or nearest.remap_banks,
    )
    quarter = next((count for pattern, count in _QUARTERED.items() if re.search(pattern, name or "")), None)
    if quarter:
        figures["quarter_multiprocessors"] = quarter
    if "heat_limits" in figures:
        figures["no_margin_at"] = _no_margin_at(values, nearest)
    listed = _listed_clocks(values)
    figures.update(_clock_figures(values, nearest.variant(figures), listed, "default_clocks" in figures))
    borrowed += [] if listed else ["the supported clocks"]
    borrowed += ["the MIG profiles"] if "mig" in figures["features"] else []
    return CapturedBoard(key, figures, borrowed)


def _device_id(values: Values) -> int | None:
    found = re.fullmatch(r"(?:0x)?([0-9a-f]{4})10de", (values.text(r"pci/(pci_)?device_id") or "").lower())
    return int(found[1], 16) if found else None


def _architecture(values: Values, device_id: int | None) -> int | None:
    named = _ARCHITECTURES.get((values.text("product_architecture") or "").lower().partition(" ")[0])
    if named or device_id is None:
        return named
    return _FIRST_DEVICE_IDS[max(first for first in _FIRST_DEVICE_IDS if first <= device_id)]


def _distance(
    board: Board, values: Values, device_id: int | None, architecture: int | None, shown: dict[str, bool | None]
) -> tuple[int, ...]:
    """Smaller is nearer, and earlier places weigh more. A board with MIG needs one that has profiles to lend."""
    return (
        board.device_id != device_id and board.name != values.text("product_name"),
        bool(shown["mig"]) != bool(board.mig),
        abs(board.architecture - (architecture or board.architecture)),
        sum(has != (name in board.features) for name, has in shown.items() if has is not None),
        abs(board.memory_mib - (values.integer(v.MEMORY) or 0)),
    )


def _features(values: Values, nearest: Board, architecture: int, shown: dict[str, bool | None]) -> list[str]:
    features = {name for name, has in shown.items() if has}
    features |= {name for name in nearest.features if shown.get(name) is None} - {"c2c"}
    features -= {name for name, since in _LOCKS_SINCE.items() if architecture < since}
    if architecture < boards.VOLTA and "SXM" not in (values.text("product_name") or ""):
        features.discard("nvlink")
    if values.switch(r"(gpu_)?c2c_mode"):
        features.add("c2c")
    return sorted(features)


def _watts(values: Values, section: str) -> tuple[float, float, float] | None:
    low, default, high = (values.number(f"{section}{which}_power_limit") for which in ("min", "default", "max"))
    if low is None or default is None or high is None:
        return None
    if not low <= default <= high:
        raise SimulatorError(f"Its default power limit, {default} W, is outside its range of {low}-{high} W.")
    return low, default, high


def _margins(values: Values) -> list[int | None]:
    return [
        values.integer(f"temperature/(gpu_temp_{tag}_tlimit_threshold|{label}_t_limit_temp)(_specification)?")
        for tag, label in _HEAT_LIMITS
    ]


def _heat_limits(values: Values) -> list[int | None] | None:
    degrees = [f"temperature/(gpu_temp_{tag}_threshold|{label}_temp)(_specification)?" for tag, label in _HEAT_LIMITS]
    if any(margin is not None for margin in _margins(values)):
        return _margins(values)
    return [values.integer(pattern) for pattern in degrees] if any(map(values.printed, degrees)) else None


def _no_margin_at(values: Values, nearest: Board) -> int | None:
    degrees, margin = values.integer(v.TEMPERATURE), values.integer(v.MARGIN)
    if all(limit is None for limit in _margins(values)):
        return None
    return nearest.no_margin_at if degrees is None or margin is None else degrees + margin


def _listed_clocks(values: Values) -> dict[int, list[int]]:
    """Only XML lists them."""
    listed = {}
    for section in values.sections("supported_clocks/supported_mem_clock"):
        memory, graphics = section.integer("value"), section.numbers("supported_graphics_clock")
        if memory and graphics:
            listed[memory] = sorted(map(round, graphics), reverse=True)
    return listed


def _clock_figures(values: Values, board: Board, listed: dict[int, list[int]], has_default: bool) -> dict[str, Any]:
    """Without a list, the nearest board's steps lead up to this one's maximum. The clocks in use are among them."""
    memory, top = board.max_clocks
    if top > _MAX_MHZ:
        raise SimulatorError(f"Its maximum graphics clock is {top} MHz. Allowed: up to {_MAX_MHZ}.")
    clocks = listed or dict(board.clocks)
    if not listed and clocks.get(memory, [0])[0] != top:
        lowest = min(top, board.clocks[max(board.clocks)][-1])
        clocks = {memory: [int(top - board.step * n + 0.5) for n in range(len(clock_steps(lowest, top, board.step)))]}
    default = board.default_clocks
    if not has_default and default[1] not in clocks.get(default[0], []):
        default = max(clocks), clocks[max(clocks)][0]
    for memory, graphics in (default, values.clocks("applications_clocks") or default):
        clocks[memory] = sorted({graphics, *clocks.get(memory, [])}, reverse=True)
    return {"clocks": dict(sorted(clocks.items(), reverse=True)), "default_clocks": default}
