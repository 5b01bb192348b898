"""The hooks' log. slurmd throws away what a hook prints, so under Slurm it goes to syslog."""

from __future__ import annotations

import sys
import syslog


class Log:
    """Keeps count of the worst that it has logged, as an exit status: 0, or 1 after a warning or an error."""

    def __init__(self, tag: str, job: str | None = None, to_syslog: bool = False) -> None:
        self._tag = tag
        self._about = f"job {job}: " if job else ""
        self._to_syslog = to_syslog
        self.status = 0

    def info(self, text: str) -> None:
        self._write(syslog.LOG_INFO, "", text)

    def warn(self, text: str) -> None:
        self.status = 1
        self._write(syslog.LOG_WARNING, "[WARN]", text)

    def error(self, text: str) -> None:
        self.status = 1
        self._write(syslog.LOG_ERR, "[ERR]", text)

    def _write(self, priority: int, level: str, text: str) -> None:
        line = f"[{self._tag}]{level} {self._about}{' '.join(text.split())}"
        if self._to_syslog:
            syslog.openlog("gpufleet", syslog.LOG_PID, syslog.LOG_DAEMON)
            syslog.syslog(priority, line)
        else:
            print(line, file=sys.stderr)
