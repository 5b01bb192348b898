"""The operator's Helm chart: fetching it, learning which values it reads, and rendering it."""

from __future__ import annotations

import re
import shutil
import tarfile
from pathlib import Path
from subprocess import CompletedProcess
from typing import IO, Callable, NamedTuple

import yaml

from ...module_utils._base.errors import GpuFleetError, Invalid
from ...module_utils._base.process import ProgramError, run_program, run_unchecked
from ...module_utils._base.values import quoted
from .._kubernetes.trees import Tree, dump, load_all
from .chart_keys import compare, known_keys, renamed
from .problems import Problem, refuse
from .schema import CRD_NAME, conform, spec_schema
from .settings import Settings

MAX_BYTES = 64 << 20
MOST_TRIALS = 50


class Rendered(NamedTuple):
    crds: list[Tree]
    objects: list[Tree]
    policy: Tree  # One of the objects.
    schema: Tree
    spec: Tree  # The policy's, as the API server will store it.
    problems: list[Problem]  # With the values. The caller refuses them.


class Chart:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        helm = shutil.which(str(Path(settings.helm).expanduser()))
        if not helm:
            raise GpuFleetError(f"{settings.helm} was not found. Install Helm 3 or 4, or set gpu_operator_helm.")
        self.helm, self._scratch = helm, scratch
        self.helm_4 = not run_program([helm, "version", "--short"]).startswith("v3.")
        self.archive = self._fetch(settings)
        try:
            with self.archive.open("rb") as file:
                self._files = _unpack(file)
            about = load_all(self._files["Chart.yaml"])[0]
            self.name, self.version = about["name"], str(about["version"])
        except (OSError, EOFError, LookupError, tarfile.TarError, yaml.YAMLError) as error:
            raise Invalid(f"gpu_operator_chart {quoted(settings.chart)} is not the archive of a Helm chart.") from error
        if self.version.lstrip("v") != settings.version.lstrip("v"):
            raise Invalid(
                f"gpu_operator_chart has the version {self.version}, but gpu_operator_version is {settings.version}. "
                "Make them agree."
            )

    def _fetch(self, settings: Settings) -> Path:
        local = Path(settings.chart).expanduser()
        remote = "://" in settings.chart
        if not remote and (settings.chart.startswith(("/", ".", "~")) or settings.chart.endswith((".tgz", ".tar.gz"))):
            if not local.exists():
                raise Invalid(f"gpu_operator_chart {local.absolute()} does not exist on the controller.")
            if local.is_file():
                return Path(shutil.copyfile(local, self._scratch / "chart.tgz"))
            run_program([self.helm, "package", local.absolute(), "--destination", self._scratch])
        else:
            command = [self.helm, "pull", "--version", settings.version, "--destination", self._scratch]
            if "/" not in settings.chart and settings.chart_repo.startswith("oci://"):
                command += ["--", f"{settings.chart_repo.rstrip('/')}/{settings.chart}"]
            else:
                command += [*([] if "/" in settings.chart else ["--repo", settings.chart_repo]), "--", settings.chart]
            try:
                run_program(command, seconds=300)
            except ProgramError as error:
                raise ProgramError(re.sub(r"(?<=://)[^/@\s]+@", "", str(error))) from None  # Without a password.
        return next(self._scratch.iterdir())

    def _problems(self, values: Tree, template: Callable[[Tree], str]) -> list[Problem]:
        """Templates can read a key in more ways than their text shows, so one whose name counts is known."""
        findings = list(compare(values, known_keys(self._files)))
        unknown = [one.unknown for one in findings if one.unknown]
        read = []
        if unknown and (output := template(values)) and template(renamed(values, unknown)) != output:
            read = [path for path in unknown[:MOST_TRIALS] if template(renamed(values, [path])) != output]
        return [one.problem for one in findings if one.unknown not in read]

    def render(self, values: Tree, release: str, namespace: str, cluster_flags: list[str]) -> Rendered:
        def template(given: Tree, *flags: str) -> CompletedProcess[str]:
            file = self._scratch / "values.yaml"
            file.write_text(dump(given), encoding="utf-8")
            command = [self.helm, "template", release, self.archive, "--namespace", namespace, "--values", file]
            return run_unchecked([*command, *flags, *cluster_flags], seconds=300)

        problems = self._problems(values, lambda given: template(given).stdout)
        done = template(values, "--include-crds", "--no-hooks")
        if done.returncode:
            refuse([*problems, Problem(f"the chart refuses them: {done.stderr.strip()[-2000:]}")])
        crds: list[Tree] = []
        objects: list[Tree] = []
        pieces = re.split(r"^# Source: (.*)$", done.stdout, flags=re.MULTILINE)
        for source, content in zip(pieces[1::2], pieces[2::2]):
            (objects if "/templates/" in source else crds).extend(load_all(content))
        policy = next((item for item in objects if item.get("kind") == "ClusterPolicy"), None)
        crd = next((item for item in crds if item["metadata"]["name"] == CRD_NAME), None)
        if not policy or not crd:
            refuse(problems)
            raise Invalid(
                f"The chart {self.name} makes no ClusterPolicy with these values. The role needs one, "
                "so clusterPolicy.deployCR must stay true; the DRA mode (GPUCluster) is not supported."
            )
        schema = spec_schema(crd)
        return Rendered(crds, objects, policy, schema, conform(policy["spec"], schema, problems), problems)


def _unpack(file: IO[bytes]) -> dict[str, bytes]:
    """A chart's files by their path in it, with those of its packed subcharts."""
    files, size = {}, 0
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            size += member.size
            if size > MAX_BYTES:
                raise Invalid(f"gpu_operator_chart unpacks to more than the limit of {MAX_BYTES >> 20} MiB.")
            path = member.name.partition("/")[2]
            content = archive.extractfile(member) if member.isfile() else None
            if content and re.fullmatch(r"charts/[^/]+\.tgz", path):
                files.update({f"{path}/{name}": text for name, text in _unpack(content).items()})
            elif content:
                files[path] = content.read()
    return files
