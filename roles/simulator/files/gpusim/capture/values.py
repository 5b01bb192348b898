"""Finds a GPU's values in a report. A pattern matches a whole path, and covers both forms and all driver versions."""

from __future__ import annotations

import re
from typing import Mapping, TypeVar

from gpusim import errors
from gpusim.capture.report import Entry
from gpusim.errors import SimulatorError

T = TypeVar("T")

# What nvidia-smi prints in place of a value, and the NVML error behind it.
_ERRORS = {
    "n/a": errors.NOT_SUPPORTED,
    "not supported": errors.NOT_SUPPORTED,
    "function not found": errors.FUNCTION_NOT_FOUND,
    "requested functionality has been deprecated": errors.DEPRECATED,
    "insufficient permissions": errors.NO_PERMISSION,
    "gpu is lost": errors.GPU_IS_LOST,
    "gpu requires reset": errors.RESET_REQUIRED,
    "unknown error": errors.UNKNOWN,
    "err!": errors.UNKNOWN,
}
_NUMBER = re.compile(r"([+-]?[0-9]{1,18}(?:\.[0-9]+)?) ?(?:w|c|%|x|mhz|mib|us|bank\(s\))?", re.IGNORECASE)
_SWITCH = {"enabled": True, "disabled": False, "on": True, "off": False, "yes": True, "no": False}

POWER = r"(gpu_)?power_readings/(gpu_ceiling_power_limit/|gpu_base_power/)?"
MODULE_POWER = r"module_power_readings/(\w+/)?"
DRAW = r"(average_|instant_|instantaneous_)?power_draw"
REQUESTED_LIMIT = r"(requested_)?power_limit"
LINK = r"pci/(pci_)?gpu_link_info/"
GENERATION = LINK + r"pcie_gen(eration)?/"
WIDTH = LINK + r"link_widths?/"
TOP_GENERATION = GENERATION + r"max(_link_gen)?"
CURRENT_GENERATION = GENERATION + r"current(_link_gen)?"
TOP_WIDTH = WIDTH + r"max(_link_width)?"
CURRENT_WIDTH = WIDTH + r"current(_link_width)?"
REPLAYS = r"pci/(replay_counter|replays_since_reset)"
TEMPERATURE = r"temperature/gpu(_current)?_temp"
MEMORY_TEMPERATURE = r"temperature/memory(_current)?_temp"
MARGIN = r"temperature/gpu_(temp_tlimit|(current_)?t_limit_temp)"
UTILIZATION = r"utilization/gpu(_util)?"
MEMORY = r"fb_memory_usage/total"
REASONS = r"clocks_(event|throttle)_reasons"
ECC_MODE = r"ecc_mode/current(_ecc)?"
MIG_MODE = r"mig_mode/current(_mig)?"
SRAM_THRESHOLD = r"ecc_errors/aggregate/sram_threshold_exceeded"
REMAPPING = r"remapped_rows(/(remapped_row_)?pending)?"
HISTOGRAM = r"remapped_rows/\w+_histogram/(row_remapper_histogram_)?"
RETIREMENT = r"retired_pages/pending(_blacklist|_retirement|_page_blacklist)?"
RECOVERY = r"gpu_recovery_action"


class Values:
    """A value is None where the report lacks it, or has an error in its place."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self._by_path: dict[str, list[str]] = {}
        for path, text in entries:
            if text:
                self._by_path.setdefault(path, []).append(text)

    def _found(self, pattern: str) -> list[Entry]:
        matches = re.compile(pattern).fullmatch
        return [Entry(path, text) for path, texts in self._by_path.items() if matches(path) for text in texts]

    def _answers(self, pattern: str) -> list[Entry]:
        return [entry for entry in self._found(pattern) if not _error(entry.text)]

    def printed(self, pattern: str) -> str | None:
        """Whatever stands there, even an error."""
        return next((entry.text for entry in self._found(pattern)), None)

    def text(self, pattern: str) -> str | None:
        return next((entry.text for entry in self._answers(pattern)), None)

    def error(self, pattern: str) -> int | None:
        """The NVML error in the value's place. That the report was saved without root says nothing about the GPU."""
        codes = [_error(entry.text) for entry in self._found(pattern)]
        return codes[0] if codes and all(codes) and codes[0] != errors.NO_PERMISSION else None

    def supported(self, pattern: str) -> bool | None:
        """None if the report does not tell."""
        if self.text(pattern):
            return True
        return False if self.error(pattern) == errors.NOT_SUPPORTED else None

    def numbers(self, pattern: str) -> list[float]:
        numbers = []
        for path, text in self._answers(pattern):
            number = _NUMBER.fullmatch(text)
            if not number or (number[1].startswith("-") and not path.startswith("temperature/")):
                raise SimulatorError(f"{path} is {text[:80]!r}. Allowed: a number as nvidia-smi prints it, or N/A.")
            numbers.append(float(number[1]) if float(number[1]) % 1 else int(number[1].partition(".")[0]))
        return numbers

    def number(self, pattern: str) -> float | None:
        return next(iter(self.numbers(pattern)), None)

    def integer(self, pattern: str) -> int | None:
        number = self.number(pattern)
        return None if number is None else round(number)

    def choice(self, pattern: str, choices: Mapping[str, T]) -> T | None:
        for path, text in self._answers(pattern):
            word = text.lower().replace("_", " ").replace("-", " ")
            if word not in choices:
                raise SimulatorError(f"{path} is {text[:80]!r}. Allowed: {', '.join(choices)}.")
            return choices[word]
        return None

    def switch(self, pattern: str) -> bool | None:
        return self.choice(pattern, _SWITCH)

    def clocks(self, section: str) -> tuple[int, int] | None:
        """The memory and the graphics clock."""
        memory, graphics = self.integer(f"{section}/(mem_clock|memory)"), self.integer(f"{section}/graphics(_clock)?")
        return None if memory is None or graphics is None else (memory, graphics)

    def sections(self, pattern: str) -> list[Values]:
        """Each of the sections that share a path, such as the MIG devices. Their paths start below it."""
        matches = re.compile(pattern).fullmatch
        found: list[list[Entry]] = []
        prefix = None
        for path, text in self.entries:
            if matches(path):
                found.append([])
                prefix = f"{path}/"
            elif prefix and path.startswith(prefix):
                found[-1].append(Entry(path[len(prefix) :], text))
        return [Values(entries) for entries in found if entries]


def _error(text: str) -> int | None:
    return _ERRORS.get(text.strip("[]").lower())
