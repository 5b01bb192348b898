"""How a Python function becomes an NVML call. Its name is the symbol, and its annotations say how to read arguments.

`int` is a 32-bit argument, `Long` a 64-bit one, and `Pointer` an address. `Gpu` is a GPU's handle, and `Handle` any
handle, MIG ones included. `Node` and `Session` take no argument: they are supplied. Raise Status to fail.
"""

from __future__ import annotations

import ctypes

from gpusim.errors import ARGUMENT_VERSION_MISMATCH, INSUFFICIENT_SIZE, INVALID_ARGUMENT, Status
from gpusim.model import Gpu, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence

    Function = Callable[..., None]

Long = int
GPU, MIG_DEVICE, GPU_INSTANCE, COMPUTE_INSTANCE = 1, 2, 3, 4


class Call:
    def __init__(
        self, function: Function, writes: bool, root: bool, since: int, cached: bool, deprecated: bool
    ) -> None:
        self.function = function
        self.kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self.writes = writes
        self.root = root
        self.since = since
        self.cached = cached
        self.deprecated = deprecated


CALLS: dict[str, Call] = {}


def api(
    *aliases: str,
    writes: bool = False,
    root: bool = False,
    since: int = 0,
    cached: bool = False,
    deprecated: bool = False,
) -> Callable[[Function], Function]:
    """Exports a function, also under `aliases`.

    Only one that `writes` may change the state. `since` is the first driver branch that has it. A `cached` one is
    answered even for a GPU that has dropped off the bus. `deprecated` is what nvml.h 13 says of it.
    """

    def register(function: Function) -> Function:
        for name in (function.__name__, *aliases):
            CALLS[name] = Call(function, writes, root, since, cached, deprecated)
        return function

    return register


def structure(**fields: Any) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


def one_of(number: int, choices: Sequence[Any]) -> Any:
    """What an enum's value stands for."""
    if number >= len(choices):
        raise Status(INVALID_ARGUMENT)
    return choices[number]


class Pointer:
    def __init__(self, address: int) -> None:
        self.address = address

    def to(self, kind: Any) -> Any:
        """The C value or structure that lies there."""
        if not self.address:
            raise Status(INVALID_ARGUMENT)
        return kind.from_address(self.address)

    def layout(self, layouts: dict[int, Any]) -> Any:
        """Which version of a structure lies there. Its first word holds its version and its size."""
        word = self.to(ctypes.c_uint).value
        if word >> 24 not in layouts or ctypes.sizeof(layouts[word >> 24]) != word & 0xFF_FFFF:
            raise Status(ARGUMENT_VERSION_MISMATCH)
        return layouts[word >> 24]

    def put(self, value: int, kind: Any = ctypes.c_uint) -> None:
        self.to(kind).value = value

    def fill(self, kind: Any, **fields: Any) -> None:
        target = self.to(kind)
        for name, value in fields.items():
            setattr(target, name, value)

    def put_text(self, text: str | bytes, room: int) -> None:
        data = text.encode() if isinstance(text, str) else text
        if len(data) >= room:
            raise Status(INSUFFICIENT_SIZE)
        self.to(ctypes.c_char * room).value = data

    def text(self) -> str:
        self.to(ctypes.c_char)
        return ctypes.string_at(self.address).decode(errors="replace")

    def put_list(self, values: Sequence[Any], count: Pointer, kind: Any = ctypes.c_uint) -> None:
        """Fills an array whose room is in `count`. With too little room, the caller learns how much it takes."""
        room = count.to(ctypes.c_uint).value
        count.put(len(values))
        if len(values) > room:
            raise Status(INSUFFICIENT_SIZE)
        if values:
            self.to(kind * len(values))[:] = values


def make_handle(gpu: Gpu, kind: int = GPU, instance: int = 0, compute: int = 0) -> int:
    """A handle is no address, but a number that says what it stands for. A reset of the GPU voids it."""
    return int.from_bytes(bytes([kind, gpu["resets"] % 256, gpu.index, instance, compute]), "big")


class Handle:
    def __init__(self, node: Node, word: int) -> None:
        self.kind, resets, index, self._instance, self._compute = (word & 0xFF_FFFF_FFFF).to_bytes(5, "big")
        if not self.kind or index >= len(node.gpus) or resets != node.gpus[index]["resets"] % 256:
            raise Status(INVALID_ARGUMENT)
        self.gpu = node.gpus[index]

    def expect(self, *kinds: int) -> Handle:
        if self.kind not in kinds:
            raise Status(INVALID_ARGUMENT)
        return self

    @property
    def instance(self) -> dict[str, Any]:
        return _with_id(self.gpu["mig"]["instances"], self._instance)

    @property
    def compute(self) -> dict[str, Any]:
        return _with_id(self.instance["compute"], self._compute)


def _with_id(items: list[dict[str, Any]], wanted: int) -> dict[str, Any]:
    for item in items:
        if item["id"] == wanted:
            return item
    raise Status(INVALID_ARGUMENT)
