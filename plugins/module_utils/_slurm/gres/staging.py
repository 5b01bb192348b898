"""Has real Slurm read edited files in a scratch directory, before they go live."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import tempfile
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple, Sequence

from ..._base.errors import GpuFleetError
from ..._base.files import os_errors_as_messages
from ..client import Slurm
from ..conf import hostlist
from ..conf.editor import Config
from .devices import Device

# slurmd also logs errors about parts of a site's files that are none of our business.
_OUR_ERROR = re.compile(r"(?i)\b(?:error|fatal): .*(?:gres|gpu|mig|mps|shar[di]|autodetect|nvml|links|core|file)")
# Its NVML plugin says this of working boards that have no application clocks.
_HARMLESS = re.compile(r"Failed to get supported \w+ frequencies")
_PREFIX = re.compile(r"^(?:\[[0-9T:.-]+\] )?(?:slurmd: )?")
_REMARK = re.compile(r"(?i)\b(?:error|fatal):|lib wasn't found|autodetect nvml|configured with nvml")


class Record(NamedTuple):
    """One line of `slurmd -G`."""

    name: str
    type: str
    amount: int
    file: str
    cores: str
    links: str


class Answer(NamedTuple):
    """`unused` maps the files of each device that AutoDetect found, but no gres claims, to its name."""

    records: list[Record]
    unused: dict[str, str]
    remarks: list[str]
    status: int

    @property
    def refused(self) -> bool:
        return bool(self.status) or any(map(_OUR_ERROR.search, self.remarks))


@contextlib.contextmanager
def staged(slurm_conf: Config, gres_conf: Config | None = None) -> Iterator[str]:
    """The path of a slurm.conf that has the edits. Slurm's other files lie beside it as links."""
    with os_errors_as_messages("stage a copy of", Path(slurm_conf.path)), tempfile.TemporaryDirectory(
        prefix="gpufleet-"
    ) as folder:
        _write(slurm_conf, Path(folder, "slurm.conf"))
        if gres_conf:
            _write(gres_conf, Path(folder, "gres.conf"))
        for name in os.listdir(slurm_conf.directory):
            with contextlib.suppress(FileExistsError):
                os.symlink(os.path.join(slurm_conf.directory, name), os.path.join(folder, name))
        yield os.path.join(folder, "slurm.conf")


def _write(config: Config, main: Path) -> None:
    config.lines()
    copies = {path: Path(f"{main}.{number}.{os.path.basename(path)}") for number, path in enumerate(config.files)}
    copies[config.path] = main
    for path, file in config.files.items():
        lines = (f"Include {copies[config.includes[line]]}\n" if line.include else line.raw for line in file.lines)
        copies[path].write_bytes("".join(lines).encode("utf-8", "surrogateescape"))


def check_syntax(slurm: Slurm, slurm_conf: Config) -> None:
    with staged(slurm_conf) as path:
        # This builds the table of nodes, and needs no controller.
        done = slurm.attempt("scontrol", "show", "aliases", "localhost", conf=path)
    if done.returncode:
        raise GpuFleetError(f"Slurm cannot read the edited {slurm_conf.path}: {done.stderr.strip()[-1000:]}")


def parse_records(output: str) -> list[Record]:
    records = []
    for text in re.findall(r"(?m)\bGres (Name=.*)$", output):
        fields = collections.defaultdict(str, re.findall(r"(\w+)=(?!\(null\))(\S+)", text))
        amount = int(fields["Count"] or 0)
        records.append(Record(fields["Name"], fields["Type"], amount, fields["File"], fields["Cores"], fields["Links"]))
    return records


def ask_slurmd(slurm: Slurm, slurm_conf: Config, gres_conf: Config, node: str) -> Answer:
    with staged(slurm_conf, gres_conf) as path:
        done = slurm.attempt("slurmd", "-G", "-f", path, "-N", node, conf=path)
    output = (done.stdout + done.stderr).replace(os.path.dirname(path), slurm_conf.directory)
    said = (_PREFIX.sub("", line.strip())[:300] for line in output.splitlines() if _REMARK.search(line))
    remarks = [line for line in dict.fromkeys(said) if "GRES[" not in line and not _HARMLESS.search(line)]
    unused = {files: kind for kind, files in re.findall(r"GRES\[gpu\] Type:(\S+) .* File:(/\S+)", output)}
    return Answer(parse_records(output), unused, remarks, done.returncode)


def differences(
    records: Sequence[Record], devices: Sequence[Device], totals: Mapping[str, int], autodetect: bool
) -> list[str]:
    """Where slurmd's view departs from the plan. It exits with 0 on most wrong files, so this is the real check."""
    found = [record for record in records if record.name == "gpu" and record.file]

    def describe(kind: str, file: str, cores: str | None, links: str | None) -> str:
        # AutoDetect works out the rest by itself.
        details = () if autodetect else (cores and f"Cores={cores}", links and f"Links={links}")
        return " ".join(filter(None, (kind.lower() or "gpu", file.partition(",")[0], *details)))

    seen = collections.Counter(
        describe(record.type, file, record.cores, record.links) for record in found for file in _files(record)
    )
    wanted = collections.Counter(
        describe(device.type, device.files[0], device.cores, device.links) for device in devices
    )
    problems = [f"it does not find {text}" for text in wanted - seen]
    problems += [f"it finds {text}, which is not planned" for text in seen - wanted]
    for name, total in totals.items():
        amount = sum(record.amount for record in records if record.name == name)
        if amount != total:
            problems.append(f"it finds {amount} of {name}, not {total}")
    return problems


def _files(record: Record) -> list[str]:
    return [record.file] if record.amount == 1 else hostlist.expand(record.file)
