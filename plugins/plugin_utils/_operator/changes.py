"""Every write goes through here, so that check mode, the diff and `changed` tell the same story."""

from __future__ import annotations

from typing import Any, Callable

from ...module_utils._base.errors import GpuFleetError
from .._kubernetes.cluster import Cluster, labels_of, name_of
from .._kubernetes.trees import Tree, dump


class Changes:
    def __init__(self, check_mode: bool, report: Callable[[str], None]) -> None:
        self.report = report  # Tells the user of a long wait.
        self.check_mode = check_mode
        self.made: list[str] = []
        self.diffs: list[Tree] = []
        self.warnings: list[str] = []

    def note(self, what: str, before: Any = None, after: Any = None) -> bool:
        """Records a change, and says whether to make it."""
        self.made.append(what)
        if before != after:
            old, new = (side if isinstance(side, str) else dump(side) if side else "" for side in (before, after))
            self.diffs.append({"before_header": what, "after_header": what, "before": old, "after": new})
        return not self.check_mode

    def need_consent(self, given: bool, message: str) -> None:
        """In check mode the run goes on, so that the diff shows what the consent would be for."""
        if not given and not self.check_mode:
            raise GpuFleetError(message)
        if not given:
            self.warnings.append(f"A real run would be refused. {message}")

    def apply(self, cluster: Cluster, item: Tree) -> None:
        live = cluster.get(item["kind"], item["metadata"]["name"], item["metadata"].get("namespace", ""))
        before, after = _content(live), _content(cluster.apply(item, dry_run=True) if live else item)
        # An apply keeps the keys that someone else has added.
        added = sorted(after.get("data", {}).keys() - item.get("data", {}).keys())
        if added:
            after["data"] = item["data"]
        if before == after:
            return
        if item["kind"] == "CustomResourceDefinition":
            before = after = {}  # Thousands of lines.
        if self.note(f"{'update' if live else 'create'} {item['kind']} {name_of(item)}", before, after):
            cluster.apply(item)
            if added:
                cluster.patch(item, {"data": dict.fromkeys(added)})

    def delete(self, cluster: Cluster, item: Tree) -> None:
        if self.note(f"delete {item['kind']} {name_of(item)}", _content(item)):
            cluster.delete(item)


def _content(item: Tree) -> Tree:
    content = {"labels": labels_of(item), "data": item.get("data"), "spec": item.get("spec")}
    return {key: value for key, value in content.items() if value}
