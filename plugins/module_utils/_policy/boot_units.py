"""The units that apply the stored policy when nobody is there: at boot, after a driver reload, and on a timer."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from .._base.edits import File
from .._base.install import Installed, Unit, install
from .._base.maintenance_record import RECORD
from .._base.paths import BOOT_UNIT, COMMAND, UNIT_FOLDER
from . import persistenced
from .parse import parse_policy

_PATH_UNIT = UNIT_FOLDER / "gpufleet-apply.path"
RESUME_UNIT = UNIT_FOLDER / "gpufleet-resume.service"
_CORRECT_UNIT = UNIT_FOLDER / "gpufleet-correct.service"
_TIMER = UNIT_FOLDER / "gpufleet-correct.timer"
_UDEV_RULE = Path("/etc/udev/rules.d/90-gpufleet.rules")
_DROP_IN = UNIT_FOLDER / f"{persistenced.UNIT}.d" / persistenced.OURS

_MANAGED = "# Managed by the role gpufleet.nvidia.gpu_config."
_BOOT_TEXT = """{managed}
[Unit]
Description=Apply the stored GPU policy
After=systemd-modules-load.service nvidia-persistenced.service nvidia-fabricmanager.service
Before=slurmd.service kubelet.service docker.service containerd.service crio.service nvidia-dcgm.service
Before=k3s.service k3s-agent.service rke2-server.service rke2-agent.service nvidia-cdi-refresh.service
StartLimitIntervalSec=0
{condition}
[Service]
# It does not remain active, so that a driver reload can start it again.
Type=oneshot
ExecStart={command} apply --wait {wait}
# 1 is a reboot that is still needed.
SuccessExitStatus=1
TimeoutStartSec={limit}

[Install]
WantedBy=multi-user.target nvidia-persistenced.service
"""
_PATH_TEXT = """{managed}
[Unit]
Description=Apply the stored GPU policy when the GPU Operator's driver is ready

[Path]
PathChanged=/run/nvidia/validations/driver-ready

[Install]
WantedBy=paths.target
"""
_RESUME_TEXT = """{managed}
[Unit]
Description=Verify the GPUs and resume the node, after a reboot that was left to Slurm
After=gpufleet-apply.service slurmd.service
ConditionPathExists={record}

[Service]
ExecStart={command} resume

[Install]
WantedBy=multi-user.target
"""
_CORRECT_TEXT = """{managed}
[Unit]
Description=Correct drift from the stored GPU policy
After=gpufleet-apply.service

[Service]
Type=oneshot
ExecStart={command} apply --no-disruptive
SuccessExitStatus=1
TimeoutStartSec=600
"""
_TIMER_TEXT = """{managed}
[Unit]
Description=Correct drift from the stored GPU policy

[Timer]
OnActiveSec={minutes}min
OnUnitActiveSec={minutes}min

[Install]
WantedBy=timers.target
"""
_UDEV_TEXT = """{managed} A driver that is loaded anew has forgotten the policy.
ACTION=="bind", SUBSYSTEM=="pci", DRIVER=="nvidia", RUN+="/bin/systemctl --no-block start gpufleet-apply.service"
"""


class UnitOptions(NamedTuple):
    driver_wait: int = 120
    timer_minutes: int = 0
    operator_driver: bool = False
    slurm_reboots: bool = False
    image: bool = False


def install_units(options: UnitOptions, policy: dict[str, Any], check: bool) -> Installed:
    # The GPU Operator's driver comes after kubelet, so waiting for it would only hold kubelet up.
    wait = 0 if options.operator_driver else options.driver_wait
    values = {
        "managed": _MANAGED,
        "command": COMMAND,
        "record": RECORD.path,
        "condition": "ConditionDirectoryNotEmpty=/run/nvidia/driver\n" if options.operator_driver else "",
        "wait": wait,
        "limit": wait + 600,
        "minutes": options.timer_minutes,
    }
    has_timer = options.timer_minutes > 0
    # A reboot that is queued already needs the unit, whatever this run's drain mode is.
    resumes = options.slurm_reboots or (RESUME_UNIT.exists() and RECORD.path.exists())
    texts = {
        BOOT_UNIT: _BOOT_TEXT,
        _PATH_UNIT: _PATH_TEXT,
        _UDEV_RULE: _UDEV_TEXT,
        RESUME_UNIT: _RESUME_TEXT if resumes else None,
        _CORRECT_UNIT: _CORRECT_TEXT if has_timer else None,
        _TIMER: _TIMER_TEXT if has_timer else None,
    }
    contents = {path: text and text.format(**values) for path, text in texts.items()}
    contents[_DROP_IN] = persistenced.drop_in(parse_policy(policy))
    units = [
        Unit(BOOT_UNIT.name, enabled=True),
        Unit(_PATH_UNIT.name, enabled=True, started=None if options.image else True),
    ]
    # Each question to systemd costs a process, so units that are neither wanted nor there are left out.
    if has_timer or _TIMER.exists():
        units.append(Unit(_TIMER.name, enabled=has_timer, started=None if options.image else has_timer))
    if resumes or RESUME_UNIT.exists():
        units.append(Unit(RESUME_UNIT.name, enabled=resumes))
    files = {path: File(text.encode(), 0o644) if text else None for path, text in contents.items()}
    return install(files, units, check)


def remove_units(check: bool) -> Installed:
    units = [Unit(path.name, enabled=False, started=False) for path in (_TIMER, _PATH_UNIT, RESUME_UNIT, BOOT_UNIT)]
    files = dict.fromkeys((BOOT_UNIT, _PATH_UNIT, RESUME_UNIT, _CORRECT_UNIT, _TIMER, _UDEV_RULE, _DROP_IN))
    return install(files, [*units, Unit(_CORRECT_UNIT.name, started=False)], check)
