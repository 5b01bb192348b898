"""The operator's Helm chart: fetching it, learning which values it reads, and rendering it."""

from __future__ import annotations

import re
import shutil
import tarfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import yaml

from ...module_utils._errors import GpuFleetError, Invalid
from ...module_utils._program import run_program
from ...module_utils._text import shown
from .schema import CRD_NAME, conform, spec_schema, unknown_key
from .settings import Settings
from .trees import Tree, dump, load_all

MAX_BYTES = 64 << 20
_READ = re.compile(r"(\b(?:toYaml|toJson|with|range|:=)\s+)?\$?\.Values((?:\.\w+)+)(\s*\|\s*to(?:Yaml|Json))?")
_ANY = "*"  # In a tree of keys: this mapping is copied whole, so any key has an effect.


class Rendered(NamedTuple):
    crds: list[Tree]
    objects: list[Tree]
    policy: Tree  # One of the objects.
    schema: Tree
    spec: Tree  # The policy's, as the API server will store it.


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
            raise Invalid(f"gpu_operator_chart {shown(settings.chart)} is not the archive of a Helm chart.") from error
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
            except GpuFleetError as error:
                raise GpuFleetError(re.sub(r"(?<=://)[^/@\s]+@", "", str(error))) from None  # Without a password.
        return next(self._scratch.iterdir())

    def check_values(self, values: Tree) -> None:
        """Helm takes any key without a word, and the chart has no schema."""
        _check(values, _keys(self._files), "")

    def render(self, values: Tree, release: str, namespace: str, cluster_flags: list[str]) -> Rendered:
        file = self._scratch / "values.yaml"
        file.write_text(dump(values), encoding="utf-8")
        command = [self.helm, "template", release, self.archive, "--namespace", namespace, "--values", file]
        try:
            text = run_program([*command, "--include-crds", "--no-hooks", *cluster_flags], seconds=300)
        except GpuFleetError as error:
            raise Invalid(f"The chart refuses the values: {str(error).partition('` failed: ')[2] or error}") from error
        crds: list[Tree] = []
        objects: list[Tree] = []
        pieces = re.split(r"^# Source: (.*)$", text, flags=re.MULTILINE)
        for source, content in zip(pieces[1::2], pieces[2::2]):
            (objects if "/templates/" in source else crds).extend(load_all(content))
        policy = next((item for item in objects if item.get("kind") == "ClusterPolicy"), None)
        crd = next((item for item in crds if item["metadata"]["name"] == CRD_NAME), None)
        if not policy or not crd:
            raise Invalid(
                f"The chart {self.name} makes no ClusterPolicy with these values. The role needs one, "
                "so clusterPolicy.deployCR must stay true; the DRA mode (GPUCluster) is not supported."
            )
        schema = spec_schema(crd)
        return Rendered(crds, objects, policy, schema, conform(policy["spec"], schema))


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


def _keys(files: dict[str, bytes]) -> Tree:
    """The defaults, with every further key that a template reads, and the same for each subchart."""
    keys: Tree = next(iter(load_all(files.get("values.yaml", b""))), {})
    templates = [text.decode(errors="replace") for path, text in files.items() if path.startswith("templates/")]
    # Where the ClusterPolicy picks single keys, it is no help that a template for another mode copies them all.
    policy = _READ.findall("".join(text for text in templates if "kind: ClusterPolicy\n" in text))
    picked = {path.rpartition(".")[0] for _, path, _ in policy}
    picked -= {path for before, path, after in policy if before or after}
    for before, path, after in _READ.findall("".join(templates)):
        *above, last = path[1:].split(".")
        node = keys
        for key in above:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node.setdefault(last, None)
        if (before or after) and path not in picked and not isinstance(node[last], (list, str, int)):
            node[last] = {**(node[last] or {}), _ANY: None}
    for folder in {path[: -len("Chart.yaml")] for path in files if re.fullmatch(r"charts/[^/]+/Chart.yaml", path)}:
        inner = {path[len(folder) :]: text for path, text in files.items() if path.startswith(folder)}
        name = load_all(inner["Chart.yaml"])[0]["name"]
        keys[name] = _union(_keys(inner), keys.get(name))
    return {**keys, "global": None}


def _union(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict) and first:
        return {key: _union(first[key], second.get(key)) if key in first else second[key] for key in {*first, *second}}
    return first


def _check(values: Tree, keys: Tree, path: str) -> None:
    if not keys or _ANY in keys:
        return
    for key, value in values.items():
        if key not in keys:
            raise unknown_key(path, key, keys)
        default = keys[key]
        if isinstance(default, dict) and isinstance(value, dict):
            _check(value, default, f"{path}{key}.")
        elif isinstance(default, dict) and _ANY not in default and value is not None:
            raise Invalid(f"gpu_operator_values: {path}{key} is {shown(value)}. Allowed: a mapping.")
        # To a template the text "false" is true.
        elif isinstance(default, bool) and not isinstance(value, bool):
            raise Invalid(f"gpu_operator_values: {path}{key} is {shown(value)}. Allowed: true, false, without quotes.")
