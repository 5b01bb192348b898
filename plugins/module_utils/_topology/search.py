"""Finds the subset of a given size with the highest sum of weights over its pairs."""

from __future__ import annotations

from operator import add
from typing import List

Weights = List[List[int]]  # Symmetric, with a zero diagonal.

EXACT_UP_TO = 16


def heaviest_subset(weights: Weights, size: int) -> list[int]:
    """Sorted positions. Up to EXACT_UP_TO rows this is the best subset, and among equals the lowest."""
    return _exact(weights, size) if len(weights) <= EXACT_UP_TO else _bounded(weights, size)


def _exact(weights: Weights, size: int) -> list[int]:
    best_total, best = -1, []

    def extend(chosen: list[int], total: int, gains: list[int], first: int) -> None:
        nonlocal best_total, best
        if len(chosen) == size - 1:
            gain = max(gains[first:])
            if total + gain > best_total:
                best_total, best = total + gain, [*chosen, gains.index(gain, first)]
            return
        for member in range(first, len(weights) - (size - len(chosen)) + 1):
            extend([*chosen, member], total + gains[member], list(map(add, gains, weights[member])), member + 1)

    extend([], 0, [0] * len(weights), 0)
    return best


def _bounded(weights: Weights, size: int) -> list[int]:
    """Grows a subset greedily from every start, then improves the best by at most `size` swaps."""
    _, chosen = min(_grow(weights, size, start) for start in range(len(weights)))
    for _ in range(size):
        gains = [sum(row[member] for member in chosen) for row in weights]
        others = sorted(set(range(len(weights))) - set(chosen))
        swaps = ((gains[old] + weights[old][new] - gains[new], new, old) for old in chosen for new in others)
        loss, new, old = min(swaps, default=(0, 0, 0))
        if loss >= 0:
            break
        chosen = sorted({*chosen, new} - {old})
    return chosen


def _grow(weights: Weights, size: int, start: int) -> tuple[int, list[int]]:
    """The negated total and the members, which sorts the best and lowest subset first."""
    chosen, total, gains = [start], 0, weights[start]
    others = [member for member in range(len(weights)) if member != start]
    while len(chosen) < size:
        member = max(others, key=gains.__getitem__)
        others.remove(member)
        chosen.append(member)
        total += gains[member]
        gains = list(map(add, gains, weights[member]))
    return -total, sorted(chosen)
