"""Places a series of requests for virtual cores and memory."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from .._base.errors import Invalid
from .._base.values import check_keys, quoted
from .inputs import amounts, items
from .picking import by_fragment, by_link, by_share
from .tree import WHOLE, Tree


class Request(NamedTuple):
    cores: int
    memory_mib: int  # In all, so a request for several GPUs spreads it evenly.


def parse_requests(requests: Any) -> list[Request]:
    parsed = []
    for position, item in enumerate(items(requests, "requests")):
        where = f"requests[{position}]"
        if not isinstance(item, Mapping):
            raise Invalid(f"{where} is {quoted(item)}, but must be a mapping such as {{cores: 50, memory_mib: 8192}}.")
        check_keys(item, Request._fields, where)
        request = Request(*amounts(item, where))
        if request.cores > WHOLE and request.cores % WHOLE:
            raise Invalid(f"{where}.cores is {request.cores}, but above {WHOLE} it must be a multiple of {WHOLE}.")
        parsed.append(request)
    return parsed


def place(tree: Tree, request: Request) -> list[int]:
    """Books the request and gives its GPUs' indices, or none where it does not fit."""
    count = max(1, request.cores // WHOLE)
    memory_each = -(-request.memory_mib // count)
    if request.cores < WHOLE:
        leaves = by_share(tree, request.cores, memory_each)
    else:
        leaves = (by_fragment if count == 1 else by_link)(tree, count, memory_each)
    for leaf in leaves:
        leaf.mark_occupied(min(request.cores, WHOLE), memory_each)
    return [leaf.index for leaf in leaves]
