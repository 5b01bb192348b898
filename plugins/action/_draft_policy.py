"""Writes the draft of the playbook `draft_policy`, and tells each host its group."""

from __future__ import annotations

from typing import Any, TypedDict

from ..module_utils._base.values import listed
from ..plugin_utils._actions.controller_action import ControllerAction, plain, report_folder
from ..plugin_utils._draft import folder, text, votes
from ..plugin_utils._draft.groups import like_machines
from ..plugin_utils._rollout.draft_policy import DraftPolicy
from ..plugin_utils._rollout.run import Inventory, State


class Result(TypedDict, total=False):
    run: State
    folder: str


class ActionModule(ControllerAction):
    _VALID_ARGS = frozenset(("run", "dest"))

    def work(self, args: dict[str, Any], variables: dict[str, Any]) -> Result:
        state, hostvars = plain(args["run"]), variables["hostvars"]
        run = DraftPolicy.resume(state, Inventory(variables["groups"], hostvars))
        hosts = {name: plain(hostvars[name]["_gpufleet_observed"]) for name in run.with_status("ok")}
        if not hosts:
            return {"run": run.state()}
        drafts = [votes.draft(group) for group in like_machines(hosts)]
        for draft in drafts:
            run.join(draft.group.name, {**dict.fromkeys(draft.group.hosts, ""), **text.differences(draft)})
        saved = folder.save(text.files(drafts), report_folder(args.get("dest")) / "draft", self._task.check_mode)
        if self._task.check_mode:
            return {"run": run.state()}
        kept = f"You have edited {listed(saved.kept)}, so the new draft of that is in {saved.beside}."
        run.notes["advice"] = [
            f"Draft: {saved.folder}",
            *([kept] if saved.kept else []),
            f"Next: read it, then run gpufleet.nvidia.configure --check with -i {saved.folder / text.INVENTORY} too.",
        ]
        return {"run": run.state(), "folder": str(saved.folder)}
