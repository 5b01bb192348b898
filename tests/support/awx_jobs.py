"""Launches what the stand-in for AWX holds, through ansible-runner and by the rules of AWX's source."""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import ansible_runner
import yaml

from support import CACHE, ROOT
from support.ansible import NEWEST, environment
from support.awx import answer_fits, check_answers

EVENT_LIMIT = 700_000


class Unsafe(yaml.SafeDumper):
    """AWX marks every string of a job's extra variables so."""


Unsafe.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


@dataclass
class Job:
    ok: bool
    artifacts: dict
    output: str = field(repr=False)


class Workflow(dict):
    """The jobs by the name of their step."""

    ok = True


def clone_project(folder):
    """The checkout as AWX copies it, with its links. Nothing else tells Ansible where the collection is."""
    ignored = shutil.ignore_patterns(".*", "dist", "gpufleet-report", "tests")
    return shutil.copytree(ROOT, folder, symlinks=True, ignore=ignored)


def accepted_limit(template, limit):
    """_accept_or_ignore_job_kwargs: the launch goes on without it."""
    return limit if template["ask_limit_on_launch"] else None


class Launcher:
    """`inventory` is a YAML inventory whose groups are all at the top. `approve` stands for the approver."""

    def __init__(self, awx, project, scratch, inventory, stack=NEWEST, env=None):
        self.awx, self.project, self.scratch = awx, project, Path(scratch)
        self.inventory, self.stack, self.env = inventory, stack, env or {}
        self.approve = lambda: True
        self.jobs = []

    def launch(self, name, job_type=None, limit=None, **answers):
        """A job, or for a workflow its steps by name. None is the blank text answer that some releases send."""
        template = self.awx.named(name)
        check_answers(template, {variable: "" if value is None else value for variable, value in answers.items()})
        if template["type"] == "job_templates":
            assert job_type is None or template["ask_job_type_on_launch"]
            return self._job(template, answers, job_type, limit)
        return self._workflow(template, self._variables(template, answers), accepted_limit(template, limit))

    @staticmethod
    def _variables(template, given):
        """SurveyJobTemplateMixin._update_unified_job_kwargs."""
        questions = [one for one in template["survey"]["spec"] if "default" in one and answer_fits(one, one["default"])]
        defaults = {question["variable"]: question["default"] for question in questions}
        return {**(yaml.safe_load(template["extra_vars"]) or {}), **defaults, **given}

    def _workflow(self, workflow, variables, limit):
        """WorkflowJobNode.get_job_kwargs: artifacts become variables, below the workflow's own."""
        steps, queue = Workflow(), [(node, {}) for node in self.awx.roots(workflow)]
        for node, inherited in queue:
            template = self.awx.objects[node["unified_job_template"]]
            if template["type"] == "workflow_approval_templates":
                job = Job(self.approve(), {}, "")
            else:
                job = self._job(template, {**node["extra_data"], **inherited, **variables}, node["job_type"], limit)
            steps[node["identifier"]] = job
            following = node["always_nodes"] + node["success_nodes" if job.ok else "failure_nodes"]
            # WorkflowDAG.has_workflow_failed: a failure that any step follows is handled.
            steps.ok = steps.ok and (job.ok or bool(following))
            queue += [(self.awx.objects[number], {**inherited, **job.artifacts}) for number in following]
        return steps

    def _job(self, template, given, job_type, limit):
        """Inventory.get_sliced_hosts, and WorkflowJob.get_effective_artifacts: equal keys overwrite each other."""
        names = sorted({name for group in self.inventory.values() for name in group.get("hosts", ())})
        count = min(template["job_slice_count"], len(names)) or 1
        variables, limit = self._variables(template, given), accepted_limit(template, limit)
        jobs = [self._run(template, variables, job_type, limit, names[offset::count]) for offset in range(count)]
        artifacts = {key: value for job in jobs for key, value in job.artifacts.items()}
        return Job(all(job.ok for job in jobs), artifacts, "".join(job.output for job in jobs))

    def _run(self, template, variables, job_type, limit, names):
        private = self.scratch / f"job{len(self.jobs)}"
        (private / "env").mkdir(parents=True)
        (private / "env/extravars").write_text(yaml.dump(variables, Dumper=Unsafe))
        inventory = {
            name: {**group, "hosts": {host: own for host, own in group.get("hosts", {}).items() if host in names}}
            for name, group in self.inventory.items()
        }
        (private / "inventory.yml").write_text(yaml.safe_dump(inventory))
        flags = {"--check": (job_type or template["job_type"]) == "check", "--diff": template["diff_mode"]}
        run = ansible_runner.run(
            private_data_dir=str(private),
            project_dir=str(self.project),
            playbook=template["playbook"],
            inventory=str(private / "inventory.yml"),
            limit=limit,
            forks=template["forks"] or None,
            cmdline=" ".join(flag for flag, wanted in flags.items() if wanted),
            envvars={
                **environment(private),
                "ANSIBLE_COLLECTIONS_PATH": str(CACHE / "collections"),
                "PATH": f"{Path(self.stack.program('ansible-playbook')).parent}{os.pathsep}{os.environ['PATH']}",
                **self.env,
            },
            suppress_env_files=True,
            quiet=True,
            timeout=1200,
        )
        # A job's files end with its container.
        shutil.rmtree(self.project / "gpufleet-report", ignore_errors=True)
        events = list(run.events)
        with run.stdout as stdout:
            output = stdout.read()
        assert "Traceback" not in output, output
        assert max(len(json.dumps(event)) for event in events) < EVENT_LIMIT / 5
        stats = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
        assert stats, output
        self.jobs.append(Job(run.status == "successful", stats[0].get("artifact_data", {}), output))
        return self.jobs[-1]
