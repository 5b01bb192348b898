"""An admin's request that the recorder let go of the GPUs. It outlasts a restart of the service, and not a reboot."""

from __future__ import annotations

import time

from .._base.errors import Busy, FileError, GpuFleetError
from .._base.store import Document
from .._nvml.exclusive import attached, pause_wanted

REQUEST = Document("recorder/paused.json", False)


def pause(seconds: float | None = None) -> bool:
    """Returns once the recorder has no NVML session. True if that is a new request."""
    # On the monotonic clock, which all processes of a boot share and nobody sets.
    changed = REQUEST.save({"until": time.monotonic() + seconds if seconds else None})
    try:
        with attached():
            return changed
    except Busy as error:
        raise GpuFleetError(
            f"The recorder has not let go of the GPUs, probably because the driver hangs. The request stands. {error}"
        ) from error


def resume() -> bool:
    return REQUEST.save(None)


def paused() -> bool:
    try:
        request = REQUEST.load()
    except FileError:
        return True  # Somebody asked, and holding a driver that is being replaced is the worse mistake.
    until = request and request.get("until")
    return request is not None and not (isinstance(until, float) and time.monotonic() >= until)


def reason_to_detach() -> str | None:
    return "on request" if paused() else "for a MIG change" if pause_wanted() else None
