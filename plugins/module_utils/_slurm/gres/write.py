"""Writes plans into one host's slurm.conf and gres.conf, or takes some of them back."""

from __future__ import annotations

import os
from typing import Any, Mapping, Sequence, TypedDict

from ..._base.errors import GpuFleetError
from ..client import Slurm
from ..conf import editor, gres, gres_conf, hostlist, nodes
from ..conf.editor import ConfFile, Config
from ..conf.gres_conf import Plan
from . import staging
from .devices import NAMES


class Written(TypedDict, total=False):
    """Only a controller's has `gres` and `shared_plans`, which the copies follow."""

    changed: bool
    backups: dict[str, str | None]
    diff: list[dict[str, str]]
    warnings: list[str]
    gres: dict[str, str]
    shared_plans: list[dict[str, Any]]


def gpu_gres(config: Config) -> dict[str, str]:
    """Every node's gpu, shard and mps, by host range."""
    groups: dict[str, list[str]] = {}
    for definition in nodes.definitions(config):
        groups.setdefault(_own_part(definition), []).extend(definition.names)
    return {hostlist.compress(names): value for value, names in groups.items()}


def _own_part(definition: nodes.Definition) -> str:
    return gres.render([entry for entry in gres.parse(definition.get("Gres")) if entry.name in NAMES])


def _follow(config: Config, leader: Mapping[str, str]) -> dict[str, str]:
    """The values that bring a copy in step with the controller's slurm.conf, also for runs that left this host out."""
    own = {name: _own_part(definition) for definition in nodes.definitions(config) for name in definition.names}
    desired_by_node: dict[str, str] = {}
    for expression, value in leader.items():
        given = {entry.name for entry in gres.parse(value)}
        desired = ",".join(filter(None, [value, *(f"{name}:0" for name in NAMES if name not in given)]))
        desired_by_node.update((name, desired) for name in hostlist.expand(expression) if own.get(name, value) != value)
    return dict(sorted(desired_by_node.items(), key=lambda item: hostlist.natural(item[0])))


def write_gres(
    slurm: Slurm,
    plans: Sequence[Plan],
    *,
    leader: Mapping[str, str] | None,
    edit: bool,
    restore: Mapping[str, str | None],
    check: bool,
) -> Written:
    """On a controller `leader` is None. `restore` has an earlier run's backups, to start again from those."""

    def read(path: str) -> bytes | None:
        source = restore.get(path, path)
        content = editor.read_file(source) if source else None
        if source and path in restore and content is None:
            raise GpuFleetError(f"Cannot put {path} back, because its backup {source} is gone.")
        return content

    warnings: list[str] = []
    with editor.locked(slurm.conf, warnings):
        slurm_conf = Config(slurm.conf, read)
        lines = Config(os.path.join(slurm_conf.directory, "gres.conf"), read, missing_ok=True)
        shared = [plan for plan in plans if plan.shared]
        gres_conf.apply(lines, shared if leader is None else plans, slurm_conf)
        if edit:
            desired_by_node = (
                {plan.nodes: plan.gres for plan in plans} if leader is None else _follow(slurm_conf, leader)
            )
            nodes.set_gres(slurm_conf, desired_by_node)
        if slurm_conf.changed:
            staging.check_syntax(slurm, slurm_conf)
        files: list[ConfFile] = [*slurm_conf.files.values(), *lines.files.values()]
        for file in files:
            file.original = editor.read_file(file.path) if file.path in restore else file.original
        files = [file for file in files if file.changed]
        backups = {} if check else editor.save(files, backup=not restore)
    result = Written(changed=bool(files), backups=backups, diff=editor.diff(files), warnings=warnings)
    if leader is None:
        result["gres"] = gpu_gres(slurm_conf)
        result["shared_plans"] = [plan._asdict() for plan in shared]
    return result
