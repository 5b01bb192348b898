"""What a check finds. A check is a function of a GPU, and the first line of its docstring is the assumption."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from .._base.errors import GpuFleetError, Unsupported
from .._nvml.gpu import Gpu
from .._nvml.session import FUNCTION_NOT_FOUND, Denied, NvmlError

HOLDS, DIFFERS, NOTED, SKIPPED = "holds", "differs", "noted", "skipped"


class Verdict(NamedTuple):
    name: str
    observed: Any


Check = Callable[[Gpu], Verdict]


def expect(condition: object, **observed: Any) -> Verdict:
    return Verdict(HOLDS if condition else DIFFERS, observed)


def note(**observed: Any) -> Verdict:
    """An answer to an open question, where the collection copes with any."""
    return Verdict(NOTED, observed)


def status(call: Callable[..., Any], *args: Any) -> int:
    """NVML's status code for a call, which is 0 for success. A lack of root is no answer, and is raised."""
    try:
        call(*args)
    except Denied:
        raise
    except NvmlError as error:
        return error.code
    except Unsupported as error:
        return getattr(error.__cause__, "value", FUNCTION_NOT_FOUND)
    return 0


def judge(check: Check, gpu: Gpu) -> Verdict:
    try:
        return check(gpu)
    except (Unsupported, Denied) as error:
        return Verdict(SKIPPED, str(error))
    except GpuFleetError as error:
        return Verdict(DIFFERS, str(error))
    except Exception as error:  # An answer of a shape that we never expected is the very thing to report.
        return Verdict(DIFFERS, repr(error))


def row(check: Callable[..., Any], index: int | None, verdict: Verdict) -> dict[str, Any]:
    assumption = (check.__doc__ or "").partition("\n")[0]
    return {
        "check": check.__name__,
        "gpu": index,
        "assumption": assumption,
        "verdict": verdict.name,
        "observed": verdict.observed,
    }
