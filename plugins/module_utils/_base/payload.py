"""What an action sends along with its module: pynvml, or the gpufleet command."""

from __future__ import annotations

import base64
import zlib

PAYLOAD_OPTION = "_gpufleet_payload"


class Payload:
    """Takes the option's text out of a module's parameters, and so out of logs and results.

    no_log would too. But core 2.22 then sends the text back as a secret, and searches all that it handles for it.
    """

    def __init__(self) -> None:
        self.text: str | None = None
        self.option = {PAYLOAD_OPTION: {"type": self._take}}

    def _take(self, text: str) -> str:
        self.text = text
        return f"{len(text)} characters"


def unpack(payload: str) -> bytes:
    return zlib.decompress(base64.b64decode(payload))
