"""The kernels' inputs and their right answers, worked out on the CPU without the kernels' code."""

from __future__ import annotations

import ctypes
import functools
import struct
from typing import Callable, NamedTuple

# As in kernels.c.
TILE, TILES, TILE_STEPS = 16, 8, 256
SEEDS, CHAIN_STEPS = 64, 128
SM_SLOTS = 1024
WARP = 32

ALL_BITS = (1 << 64) - 1


class Pattern(NamedTuple):
    """What the kernels `fill` and `verify` take a word to be: `bits`, flipped by position where `noise` is set."""

    noise: int
    bits: int

    def word(self, position: int) -> int:
        mixed = (position + 1) * 0x9E3779B97F4A7C15 & ALL_BITS
        return ((mixed ^ mixed >> 32) & self.noise) ^ self.bits


class Exercise(NamedTuple):
    """An arithmetic kernel, its table, and the operations that one thread does in one repeat."""

    kernel: str
    table: bytes
    operations: int


def noise(number: int) -> Pattern:
    """The patterns 0 and 1 are each other's inverse, as are 2 and 3, and so on."""
    bits = Pattern(ALL_BITS, 0).word(number // 2)
    return Pattern(ALL_BITS, bits ^ ALL_BITS if number % 2 else bits)


MEMORY_PATTERNS = (*(Pattern(0, ALL_BITS // 0xFF * byte) for byte in (0x00, 0xFF, 0x55, 0xAA)), *map(noise, range(4)))


def _step(x: float) -> float:
    """x * x - 1.9375 with one rounding, as a fused multiply-add has."""
    top, bottom = x.as_integer_ratio()
    return (16 * top * top - 31 * bottom * bottom) / (16 * bottom * bottom)


def _single_step(x: float) -> float:
    return ctypes.c_float(x * x - 1.9375).value


def _chains(kernel: str, form: str, step: Callable[[float], float]) -> Exercise:
    seeds = [(2 * number + 1) / 67 for number in range(SEEDS)]
    seeds = ends = list(struct.unpack(f"{SEEDS}{form}", struct.pack(f"{SEEDS}{form}", *seeds)))
    for _ in range(CHAIN_STEPS):
        ends = [step(x) for x in ends]
    return Exercise(kernel, struct.pack(f"{2 * SEEDS}{form}", *seeds, *ends), 2 * 4 * CHAIN_STEPS)


def _tensor() -> Exercise:
    size = TILE * TILE
    # Up to 63 * 63 * TILE * TILE_STEPS, a sum stays below 2**24, where single precision is exact.
    numbers = [noise(0).word(at) % 127 - 63 for at in range(TILES * size)]
    tiles = [numbers[start : start + size] for start in range(0, len(numbers), size)]
    sums = [
        TILE_STEPS * sum(map(int.__mul__, a[row * TILE : (row + 1) * TILE], b[column::TILE]))
        for a, b in zip(tiles, [*tiles[1:], tiles[0]])
        for row in range(TILE)
        for column in range(TILE)
    ]
    table = struct.pack(f"{len(numbers)}e{len(sums)}f", *numbers, *sums)
    return Exercise("tensor", table, 2 * TILE**3 * TILE_STEPS // WARP)


@functools.lru_cache(maxsize=None)
def exercises() -> tuple[Exercise, ...]:
    return _chains("fp32", "f", _single_step), _chains("fp64", "d", _step), _tensor()
