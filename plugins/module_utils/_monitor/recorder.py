"""The recorder. Its main process never loads NVML: each session is a worker, so a new driver gets a new library."""

from __future__ import annotations

import contextlib
import math
import mmap
import os
import signal
import socket
import time
from typing import Callable, NamedTuple

from .._base.errors import Busy, GpuFleetError, Hung
from .._base.locks import locked
from .._base.paths import run_dir
from .._nvml.exclusive import attached
from .._nvml.session import HungGpu, Nvml, NvmlOptions
from .._nvml.worker import Supervisor, WorkerDied
from . import control, launch, textfile
from .accounting import Accountant
from .attachment import SLICE, Attachment
from .journal import Journal
from .records import Record, record
from .sampler import Sampler
from .settings import Settings

LONGEST_RETRY = 60.0
# To try a hung GPU again may stop all samples for one time limit, so it waits for this many.
TIME_LIMITS_BETWEEN_TRIES = 10


class _Outcome(NamedTuple):
    journal: Journal
    failure: str | None
    sampled: bool


def record_forever(settings: Settings, driver: Callable[[], NvmlOptions]) -> None:
    """Until SIGTERM or SIGINT. Each session asks for the driver anew, since its stored path may change."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(run_dir() / "recorder" / "instance.lock", 0))
        except Busy as error:
            raise GpuFleetError(f"A recorder is already running, and a node has only one. {error}") from error
        driver().load_binding()
        _Recorder(settings, driver).run()


class _Recorder:
    def __init__(self, settings: Settings, driver: Callable[[], NvmlOptions]) -> None:
        self._settings = settings
        self._driver = driver
        self._journal = Journal(settings, os.dup(2))  # The worker's own standard error goes nowhere.
        self._stop = mmap.mmap(-1, 1)  # Shared with the worker.
        self._published = -math.inf
        self._sampled = False
        self._hung: dict[int, HungGpu] = {}

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stop.__setitem__(0, 1))
        with self._journal.tolerating("repaired file"):
            self._journal.archive.repair()
        with self._journal.tolerating("launch record"):
            launch.remember()
        _tell_systemd(b"READY=1")
        shortest = retry = min(self._settings.interval, 1.0)
        while not self._stop[0]:
            if control.reason_to_detach():
                self._wait_while_paused()
                retry = shortest
                continue
            with contextlib.suppress(Busy), attached():
                while not self._stop[0] and not control.reason_to_detach():
                    retry = shortest if self._session() else min(2 * retry, LONGEST_RETRY)
                    self._rest(retry)
                # A worker that is stuck in the kernel still holds the GPUs, which whoever asked must learn.
                while not self._stop[0] and control.reason_to_detach() and _has_children():
                    time.sleep(SLICE)
        self._note("stopped", "The recorder stopped.")

    def _note(self, event: str, message: str) -> None:
        self._journal.enter([record("note", event=event, message=message)])

    def _wait_while_paused(self) -> None:
        self._published = -math.inf
        reason = control.reason_to_detach()
        self._note("paused", f"The recorder let go of the GPUs {reason or 'for a moment'}.")
        while not self._stop[0] and control.reason_to_detach():
            if control.paused() and self._publishing_is_due():
                self._publish(textfile.PAUSED)
            time.sleep(SLICE)
        self._published = -math.inf

    def _rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self._stop[0] and time.monotonic() < end and not control.reason_to_detach():
            time.sleep(min(seconds, SLICE))

    def _session(self) -> bool:
        """True if it got as far as a sample."""
        supervisor = Supervisor(self._driver())
        # The others are recorded without a GPU that hung. It is tried again after a session that left it out.
        supervisor.hung, self._hung = self._hung, {}
        try:
            outcome = supervisor.avoid_stuck().run(self._work)
        except GpuFleetError as error:
            if isinstance(error, (Hung, WorkerDied)):
                self._journal.outdate()
                self._hung = supervisor.hung
            self._failed(error)
            return False
        self._journal = outcome.journal
        if outcome.failure:
            self._failed(GpuFleetError(outcome.failure))
        return outcome.sampled

    def _failed(self, error: GpuFleetError) -> None:
        self._note("driver_error", str(error))
        if self._publishing_is_due():
            with self._journal.tolerating("health check"):
                self._publish(textfile.without_session(error))

    def _work(self, nvml: Nvml) -> _Outcome:
        try:
            with Attachment(nvml) as attachment:
                try:
                    self._follow(attachment)
                finally:
                    self._journal.write(attachment.last_events())
        except GpuFleetError as error:
            return _Outcome(self._journal, str(error), self._sampled)
        return _Outcome(self._journal, None, self._sampled)

    def _follow(self, attachment: Attachment) -> None:
        self._introduce(attachment)
        accountants = {gpu: Accountant(str(gpu.uuid)) for gpu in attachment.gpus}
        interval = self._settings.interval
        self._published = -math.inf
        pause = TIME_LIMITS_BETWEEN_TRIES * self._driver().timeout if attachment.gpus else 0
        next_try = time.monotonic() + pause if attachment.nvml.hung else math.inf
        for sampled, records in attachment.batches(Sampler(interval), interval):
            self._sampled |= sampled
            ended = [entry for gpu, one in accountants.items() for entry in one.ended(gpu)] if sampled else []
            if records or ended:
                self._journal.write(ended + records)
            if sampled:
                with self._journal.tolerating("list of copied processes"):
                    for accountant in accountants.values():
                        accountant.save()
            if self._stop[0] or control.reason_to_detach():
                return
            if self._sampled and self._publishing_is_due():
                with self._journal.tolerating("health check"):
                    self._publish(textfile.from_session(attachment.nvml))
            if sampled and time.monotonic() > next_try:
                return

    def _introduce(self, attachment: Attachment) -> None:
        journal, without_xids = self._journal, attachment.listener.without_xids
        if len(without_xids) < len(attachment.gpus):
            journal.list_xids([])
        journal.enter_boards(attachment.gpus)
        if _without_times(journal.archive.preamble) != _without_times(attachment.identities()):
            journal.write(attachment.identities())
            journal.archive.preamble = attachment.identities()
        message = f"Recording {len(attachment.gpus)} GPUs with driver {attachment.nvml.driver_version}."
        if without_xids:
            message += f" No XID events are to be had from GPU {', '.join(str(gpu.index) for gpu in without_xids)}."
        journal.enter([record("note", event="attached", message=message), *attachment.losses()])

    def _publishing_is_due(self) -> bool:
        if not self._settings.textfile_dir or time.monotonic() < self._published + self._settings.textfile_interval:
            return False
        self._published = time.monotonic()
        return True

    def _publish(self, state: textfile.State) -> None:
        with self._journal.tolerating("textfile"):
            textfile.write(self._settings, state, history_ok=not self._journal.archive.trouble)


def _without_times(records: list[Record]) -> list[Record]:
    return [{**entry, "time": None} for entry in records]


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _tell_systemd(message: bytes) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
