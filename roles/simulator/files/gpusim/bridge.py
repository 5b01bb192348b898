"""The two ways from ctypes to the model: through the compiled library, or in place of it."""

from __future__ import annotations

import ctypes
import sys

from gpusim import cuda
from gpusim.abi import CALLS
from gpusim.errors import TEXTS, UNKNOWN
from gpusim.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

SONAME = "libnvidia-ml.so.1"
MARKER = "gpusimMarker"  # A symbol that tells the simulator from a real driver.
WORDS = 8

_session = Session()


def _answer(name: str, words: Sequence[int]) -> int:
    try:
        return _session.call(name, words)
    except BaseException as error:  # Escaping a callback, it would leave the status to chance.
        sys.excepthook(type(error), error, error.__traceback__)
        return UNKNOWN


def _dispatch(module: bytes, name: bytes, words: Any) -> int:
    __import__(module.decode())
    return _answer(name.decode(), words[:WORDS])


_callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_size_t))(_dispatch)


def connect(address: int) -> None:
    """Called by the compiled library, with the address of its function pointer."""
    ctypes.c_void_p.from_address(address).value = ctypes.cast(_callback, ctypes.c_void_p).value


class InProcessLibrary:
    """Acts as the CDLL would."""

    def __init__(self) -> None:
        from gpusim.library import load_all

        load_all()
        setattr(self, MARKER, True)
        self.nvmlErrorString = lambda code: TEXTS.get(code, "Unknown Error").encode()

    def __getattr__(self, name: str) -> Any:
        if name not in CALLS:
            raise AttributeError(name)
        callback = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * WORDS)(lambda *words: _answer(name, words))
        # Without argument types, ctypes passes whatever it is given, as it does to a real library.
        function = ctypes.cast(callback, ctypes.CFUNCTYPE(ctypes.c_int))
        setattr(self, name, function)
        return function


def replace_loader() -> None:
    """Where there is no compiler: makes ctypes hand out the model for the library's name."""
    real = ctypes.CDLL.__new__

    def new(cls: Any, name: Any = None, *args: Any, **options: Any) -> Any:
        if str(name).endswith(cuda.SONAME):  # Or it would be the machine's real one.
            raise OSError("the simulator needs a C compiler for it")
        return InProcessLibrary() if str(name).endswith(SONAME) else real(cls)

    setattr(ctypes.CDLL, "__new__", new)  # noqa: B010
