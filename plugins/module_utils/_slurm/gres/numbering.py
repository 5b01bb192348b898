"""Which card each of Slurm's GPU numbers stands for. It follows how slurmd merges slurm.conf with gres.conf."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

MIG_TYPE = re.compile(r"[0-9]g\.[0-9]+gb")


class Card(NamedTuple):
    """`position` is its NVML index. `instances` counts its MIG devices, and is None with MIG off."""

    position: int
    minor: int | None
    name: str
    instances: int | None


class Offer(NamedTuple):
    """What Slurm's files say of a node's GPUs, as plain data.

    `devices` has each GPU's type, and its card's minor number where a line gives it. `shared` has the minor numbers of
    the cards with shards or MPS, and is None if all have them.
    """

    autodetect: str
    devices: Sequence[tuple[str, int | None]]
    shared: Sequence[int] | None
    fenced: bool


def detected_name(name: str) -> str:
    return re.sub(r"[^a-z0-9_.+-]", "_", name.strip().lower())


def minor_of(file: str) -> int | None:
    match = re.fullmatch(r"/dev/nvidia([0-9]{1,4})", file)
    return int(match[1]) if match else None


def numbered(offer: Offer, cards: Sequence[Card]) -> list[Card | None]:
    """The card behind each number. A card with MIG has several numbers, and None is a GPU that fits no card."""
    free = sorted(
        (card for card in cards if card.minor is not None for _ in range(card.instances or 1)),
        key=lambda card: card.minor or 0,
    )
    claimed: dict[int, Card] = {}
    detects = offer.autodetect != "off"
    # A line with a file chooses before one without.
    for number, (kind, minor) in sorted(enumerate(offer.devices), key=lambda item: item[1][1] is None):
        fitting = (card for card in free if card.minor == minor or (minor is None and detects and _is_of(card, kind)))
        if card := next(fitting, None):
            claimed[number] = card
            free.remove(card)
    if not detects:
        return [claimed.get(number) for number in range(len(offer.devices))]
    if len(claimed) != len(offer.devices):
        return [None] * len(offer.devices)  # One that is missing has shifted the others, and nothing tells which.

    def rank(card: Card) -> tuple[int, int]:
        """Slurm sorts by file, and then by Links=, which only the NVML plugin gives, and not to MIG devices."""
        return (1, card.minor or 0) if card.instances or offer.autodetect == "nvidia" else (0, card.position)

    return [*sorted(claimed.values(), key=rank)]


def used_by_jobs(offer: Offer, cards: Sequence[Card]) -> list[Card | None]:
    """The card that a job with each number runs on.

    Where nothing fences the devices, CUDA takes the number for a place among the cards of that model, in PCI order.
    """
    given = numbered(offer, cards)
    if offer.fenced or any(card.instances for card in cards):
        return given
    if len({card.name for card in cards if card.name}) == 1:  # A lost card tells no name.
        return [cards[number] if number < len(cards) else None for number in range(len(given))]
    if None in given:
        return given
    models = {card.name: iter([other for other in cards if other.name == card.name]) for card in cards}
    return [card and next(models[card.name]) for card in given]


def _is_of(card: Card, kind: str) -> bool:
    if MIG_TYPE.search(kind):
        return bool(card.instances)
    return kind in detected_name(card.name) and not (kind and card.instances)
