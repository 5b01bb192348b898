"""Makes single objects in AWX agree with what is wanted, and keeps the list of what that changed."""

from __future__ import annotations

import json
from typing import Any, Dict

import yaml

from .client import Client

Object = Dict[str, Any]
PLANNED = -1


class Objects:
    """In check mode nothing is written, and an object that would be created has the id PLANNED."""

    def __init__(self, client: Client, check: bool) -> None:
        self.client = client
        self.check = check
        self.changes: list[str] = []

    def write(self, method: str, path: str, body: Any, change: str) -> Any:
        answer = None if self.check else self.client.call(method, path, body)
        self.changes.append(change)
        return answer

    def ensure(self, kind: str, key: Object, fields: Object, initial: Object | None = None) -> Object:
        """`key` identifies the object. `initial` are fields that belong to the site once the object exists."""
        found = [] if PLANNED in key.values() else self.client.search(f"{kind}/", **key)
        if found:
            return self.update(kind, found[0], fields)
        body = _encoded({**key, **(initial or {}), **fields})
        return self.write("POST", f"{kind}/", body, f"created {_label(kind, key)}") or {**body, "id": PLANNED}

    def update(self, kind: str, current: Object, fields: Object) -> Object:
        differing = {name: value for name, value in fields.items() if current.get(name) != value}
        if "extra_vars" in fields:
            # AWX keeps them as YAML or JSON text. Those that the site added stay.
            present = yaml.safe_load(current.get("extra_vars") or "") or {}
            differing["extra_vars"] = {**present, **fields["extra_vars"]}
            if differing["extra_vars"] == present:
                del differing["extra_vars"]
        if not differing:
            return current
        change = f"updated {_label(kind, current)}: {', '.join(differing)}"
        return self.write("PATCH", f"{kind}/{current['id']}/", _encoded(differing), change) or current

    def survey(self, kind: str, owner: Object, questions: list[Object]) -> None:
        """Questions that the site added stay, after ours."""
        path = f"{kind}/{owner['id']}/survey_spec/"
        current = (self.client.call("GET", path) if owner["id"] != PLANNED else {}).get("spec", [])
        ours = {question["variable"] for question in questions}
        wanted = [*questions, *(question for question in current if question["variable"] not in ours)]
        if wanted != current:
            survey = {"name": "", "description": "", "spec": wanted}
            self.write("POST", path, survey, f"set the survey of {_label(kind, owner)}")

    def attach(self, kind: str, owner: Object, relation: str, other: Object) -> None:
        if not self._is_attached(kind, owner, relation, other):
            change = f"added {_name(other)} to {relation} of {_label(kind, owner)}"
            self.write("POST", f"{kind}/{owner['id']}/{relation}/", {"id": other["id"]}, change)

    def detach(self, kind: str, owner: Object, relation: str, other: Object) -> None:
        if self._is_attached(kind, owner, relation, other):
            change = f"took {_name(other)} from {relation} of {_label(kind, owner)}"
            self.write("POST", f"{kind}/{owner['id']}/{relation}/", {"id": other["id"], "disassociate": True}, change)

    def _is_attached(self, kind: str, owner: Object, relation: str, other: Object) -> bool:
        attached = self.client.search(f"{kind}/{owner['id']}/{relation}/") if owner["id"] != PLANNED else []
        return other["id"] in [item["id"] for item in attached]


def _encoded(fields: Object) -> Object:
    return {name: json.dumps(value, default=str) if name == "extra_vars" else value for name, value in fields.items()}


def _name(item: Object) -> str:
    return repr(item.get("name") or item["identifier"])


def _label(kind: str, item: Object) -> str:
    return f"{kind[:-1].replace('_', ' ')} {_name(item)}"
