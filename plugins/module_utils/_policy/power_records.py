"""What a node stores about power: the cap, its share of the budgets, and what each GPU would have without them."""

from __future__ import annotations

import contextlib
import time
from typing import Any, NamedTuple

from .._base.errors import Damaged, FileError, Invalid
from .._base.paths import run_dir, state_dir
from .._base.store import Document
from .._base.values import number
from .documents import POWER_BUDGET
from .settings.power import DesiredPower, parse_power

REQUEST_FOLDER = "power_requests"


class WithSpare:
    """A lasting document. Where the disk takes none, a copy in the run folder serves until the next reboot."""

    def __init__(self, name: str, **required: Any) -> None:
        self.lasting = Document(name, True, **required)
        self.spare = Document(f"spare.{name}", False, **required)

    def exists(self) -> bool:
        return self.spare.path.exists() or self.lasting.path.exists()

    def load(self) -> dict[str, Any] | None:
        return self.spare.load() or self.lasting.load()

    def save(self, document: dict[str, Any], check: bool = False) -> tuple[bool, FileError | None]:
        """Whether that was a change, and why only the spare holds it, if so. Raises where neither does."""
        try:
            changed = self.lasting.save(document, check)
        except FileError as error:
            try:
                return self.spare.save(document, check), error
            except FileError:
                raise error from None
        return self.spare.save(None, check) or changed, None

    def remove(self) -> None:
        self.lasting.save(None)
        self.spare.save(None)


CAP = WithSpare("power_cap.json", before=dict)
# Lifting starts by giving the cap's file this name, which needs no room on the disk. It goes when every GPU is back.
LIFTED_CAP = WithSpare("power_cap.lifted.json", before=dict)


class Cap(NamedTuple):
    """With a `reduction` in percent, `limit` only serves the gpufleet of 1.0.0, which knows of none."""

    limit: DesiredPower
    reduction: float | None = None
    until: float | None = None  # In seconds since 1970.
    before: dict[str, int] | None = None  # Milliwatts by UUID, for a GPU that has no Request.
    recorded: bool = False  # Whether all who write limits under it keep Requests, as 1.0.0 does not.

    def __str__(self) -> str:
        return f"-{self.reduction:.12g}%" if self.reduction else str(self.limit)

    def is_over(self) -> bool:
        return self.until is not None and self.until <= time.time()

    def document(self) -> dict[str, Any]:
        newer = {"reduction": self.reduction, "until": self.until, "recorded": self.recorded}
        return {"limit": str(self.limit), "before": self.before or {}, **{key: v for key, v in newer.items() if v}}


def load_cap(stored: WithSpare = CAP) -> Cap | None:
    document = stored.load()
    if document is None:
        return None
    try:
        limit = parse_power(document.get("limit"), "limit")
        reduction, until = (_optional_number(document, key) for key in ("reduction", "until"))
    except Invalid as error:
        raise Damaged(f"{stored.lasting.path} is damaged: {error} Set or lift the power cap again.") from error
    before = {uuid: limit for uuid, limit in document["before"].items() if isinstance(limit, int)}
    return Cap(limit, reduction, until, before, bool(document.get("recorded")))


def _optional_number(document: dict[str, Any], key: str) -> float | None:
    found = number(document.get(key))
    if found is None and document.get(key) is not None:
        raise Invalid(f"{key} is not a number.")
    return found


class Budget(NamedTuple):
    """In milliwatts: the budget of each inventory group that this node is in, and each GPU's share by UUID."""

    groups: dict[str, int]
    shares: dict[str, int]

    def share(self, uuid: str | None) -> int | None:
        """A board that came later takes the place of one that had at least the smallest share."""
        return self.shares.get(uuid or "", min(self.shares.values(), default=None))


def load_budget() -> Budget | None:
    document = POWER_BUDGET.load()
    if document is None:
        return None
    budget = Budget(document["groups"], document["shares"])
    if not all(isinstance(mw, int) for part in budget for mw in part.values()):
        raise Damaged(f"{POWER_BUDGET.path} is damaged: a figure is not a whole number. Run power_budget again.")
    return budget


class Request(NamedTuple):
    """The limit that a GPU would have without cap and budget. It is `asked` if someone set it while they held."""

    milliwatts: int
    asked: bool = False
    to_record: bool = True


def _request_document(uuid: str | None) -> WithSpare:
    # One for each GPU, because a cap takes no lock, and may work on several GPUs at once.
    return WithSpare(f"{REQUEST_FOLDER}/{uuid}.json", milliwatts=int, asked=bool, written=list)


def has_request(uuid: str | None) -> bool:
    return _request_document(uuid).exists()


def load_request(uuid: str | None) -> tuple[Request, list[int]] | None:
    """The request, and the limits that the GPU can have from us. Any other is someone else's doing."""
    document = _request_document(uuid).load()
    return (Request(document["milliwatts"], document["asked"]), document["written"]) if document else None


def save_request(uuid: str | None, request: Request, written: list[int]) -> None:
    _request_document(uuid).save({"milliwatts": request.milliwatts, "asked": request.asked, "written": written})


def requested_uuids() -> set[str]:
    folders = (state_dir() / REQUEST_FOLDER, run_dir() / f"spare.{REQUEST_FOLDER}")
    return {path.stem for folder in folders for path in folder.glob("*.json")}


def remove_requests() -> None:
    for uuid in requested_uuids():
        _request_document(uuid).remove()
    with contextlib.suppress(OSError):
        (state_dir() / REQUEST_FOLDER).rmdir()
