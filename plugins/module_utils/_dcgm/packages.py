"""DCGM's packages, and NVIDIA's CUDA repository that has them."""

from __future__ import annotations

import re
from typing import Any, Mapping, TypedDict

from .._base.dcgm_record import RECORD
from .._base.edits import Edits, File
from .._base.errors import Invalid
from .._base.values import is_blank, parse_boolean, parse_whole_number, quoted
from .._nvml.gpu import discover
from .._nvml.session import DriverError, Nvml, NvmlOptions
from .._nvml.worker import with_nvml
from .._packages import repository
from .._packages.repository import DEBIAN, Download, Source

VERSION_3 = "datacenter-gpu-manager"
EXPORTER_PACKAGE = f"{VERSION_3}-exporter"
_NVIDIA = "https://developer.download.nvidia.com/compute/cuda/repos"
_ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "sbsa"}
_KEYS = {
    **dict.fromkeys(("ubuntu2004", "ubuntu2204", "ubuntu2404", "debian12"), "3bf863cc"),
    "debian13": "8793F200",
    **dict.fromkeys(("rhel8", "rhel9"), "D42D0685"),
    "rhel10": "CDF6BA43",
}
_TURING = (7, 5)
# The repository also has drivers, which the next upgrade would otherwise put in place of the site's.
_PIN = "".join(
    f"Package: {names}\nPin: release l=NVIDIA CUDA\nPin-Priority: {priority}\n\n"
    for names, priority in ((f"{VERSION_3}*", 500), ("*", 1))
)
# A pattern spares the site the epoch and the release. apt drops a last star before it matches, so there are two.
_APT_VERSION = "*{}-**"
_DNF_OPTIONS = f"gpgcheck=1\nincludepkgs={VERSION_3}*\n"


class Result(TypedDict):
    """`packages` are for the package manager to install, or to remove."""

    changed: bool
    diff: list[dict[str, str]]
    packages: list[str]


def add(options: Mapping[str, Any], nvml_options: NvmlOptions, check: bool, download: Download) -> Result:
    family = options["facts"].get("os_family")
    repository.check_family(family)
    record = RECORD.load() or {"packages": [], "running": ""}
    installed = repository.installed(family)
    if VERSION_3 in installed:
        raise Invalid(f"DCGM {installed[VERSION_3]} is installed, and conflicts with version 4. Remove {VERSION_3}.")
    wanted = _packages(options, nvml_options)
    missing = {name: version for name, version in wanted.items() if not _satisfies(installed.get(name), version)}
    files = repository.Files("dcgm")
    source = _source(options) if parse_boolean(options["manage_repository"], "dcgm_manage_repository", True) else None
    to_add = None if source and files.site_has(family, source.url) else source
    edits = _edits(files, family, to_add, download, _pin(wanted))
    RECORD.save({**record, "packages": sorted({*record["packages"], *(missing.keys() - installed.keys())})}, check)
    pattern = "{}=" + _APT_VERSION if family == DEBIAN else "{}-{}"
    return {
        "changed": bool(edits.apply(check) or (check and missing)),
        "diff": edits.diff(),
        "packages": [pattern.format(name, version) if version else name for name, version in missing.items()],
    }


def ours(family: str) -> list[str]:
    """The packages that the role installed, and that are still there."""
    repository.check_family(family)
    return sorted(repository.installed(family).keys() & (RECORD.load() or {"packages": []})["packages"])


def remove(family: str, check: bool, download: Download) -> Result:
    edits = _edits(repository.Files("dcgm"), family, None, download)
    changed = RECORD.save(None, check=True) or bool(edits.paths)
    edits.apply(check)
    RECORD.save(None, check)
    return {"changed": changed, "diff": edits.diff(), "packages": []}


def _pin(wanted: Mapping[str, str]) -> str:
    """The stated versions come first, since the first entry that matches counts, also against Ansible's own pin."""
    entry = f"Package: {{}}\nPin: version {_APT_VERSION}\nPin-Priority: 1001\n\n"
    return "".join(entry.format(name, version) for name, version in wanted.items() if version) + _PIN


def _edits(files: repository.Files, family: str, source: Source | None, download: Download, pin: str = "") -> Edits:
    if family == DEBIAN:
        texts = files.for_apt(source, pin if source else None, download)
    else:
        texts = files.for_dnf(source, "NVIDIA DCGM", _DNF_OPTIONS)
    return Edits({path: None if text is None else File(text.encode()) for path, text in texts.items()})


def _source(options: Mapping[str, Any]) -> Source:
    facts = options["facts"]
    if facts["os_family"] != DEBIAN:
        system = f"rhel{facts['distribution_major_version']}"
    elif facts["distribution"] == "Ubuntu":
        system = f"ubuntu{facts['distribution_version'].replace('.', '')}"
    else:
        system = f"{facts['distribution'].lower()}{facts['distribution_major_version']}"
    architecture = _ARCHITECTURES.get(facts["architecture"])
    if (is_blank(options["repository"]) and not (architecture and system in _KEYS)) or (
        is_blank(options["key_url"]) and system not in _KEYS
    ):
        raise Invalid(
            f"NVIDIA's repository for {system} on {facts['architecture']} is not known. Set dcgm_repository and "
            f"dcgm_key_url, or dcgm_manage_repository: false. Known: {', '.join(_KEYS)}."
        )
    url = repository.parse_url(options["repository"], "dcgm_repository", f"{_NVIDIA}/{system}/{architecture}")
    url = url.rstrip("/")
    return Source(url, repository.parse_url(options["key_url"], "dcgm_key_url", f"{url}/{_KEYS.get(system)}.pub"))


def _packages(options: Mapping[str, Any], nvml_options: NvmlOptions) -> dict[str, str]:
    """Each with its version, or with "" for any."""
    version, exporter_version = (_version(options[name], f"dcgm_{name}") for name in ("version", "exporter_version"))
    if is_blank(options["cuda"]):
        try:
            cuda = with_nvml(nvml_options, _cuda_release, isolate=True)
        except DriverError as error:
            raise Invalid(f"DCGM's packages depend on the driver. {error} Install it, or set dcgm_cuda.") from error
    else:
        cuda = parse_whole_number(options["cuda"], "dcgm_cuda", 11, 99)
    parts = ("core", f"cuda{cuda}", "proprietary", f"proprietary-cuda{cuda}")
    packages = {f"{VERSION_3}-4-{part}": version for part in parts}
    return {**packages, EXPORTER_PACKAGE: exporter_version} if options["counters"] else packages


def _cuda_release(nvml: Nvml) -> int:
    release = nvml.call("nvmlSystemGetCudaDriverVersion") // 1000
    capabilities = [gpu.call_or_none("GetCudaComputeCapability") for gpu in discover(nvml) if not gpu.error]
    # CUDA 13 has no code for older boards, though its driver runs them.
    return min(release, 12) if any(one and tuple(one) < _TURING for one in capabilities) else release


def _version(value: Any, name: str) -> str:
    if is_blank(value):
        return ""
    match = re.fullmatch(r"v?(4\.[0-9]{1,4}\.[0-9]{1,4})", str(value).strip())
    if not match:
        raise Invalid(f"{name} is {quoted(value)}. Allowed: a whole version of release 4, such as 4.5.3.")
    return match[1]


def _satisfies(installed: str | None, version: str) -> bool:
    return installed is not None and version in ("", installed.rpartition(":")[2].partition("-")[0])
