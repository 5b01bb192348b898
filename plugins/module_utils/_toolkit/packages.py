"""The package repository, and the pin that holds the toolkit's four packages at one version."""

from __future__ import annotations

import re
from typing import Any, Mapping, TypedDict

from .._base.errors import Invalid
from .._base.values import is_blank, quoted
from .._packages import repository
from .._packages.repository import DEBIAN, REDHAT, Download, Source
from .files import Texts, edits_for, masked, read_text

PACKAGES = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
DEFAULT_VERSION = "1.20.0"
OLDEST = (1, 18)  # The first nvidia-ctk that writes drop-ins.
DEFAULT_REPOSITORY = "https://nvidia.github.io/libnvidia-container"
ROLE = "container_toolkit"

_LOCKS = re.compile(r"(?ms)^# BEGIN gpufleet\.nvidia\.container_toolkit$.*?^# END [^\n]*\n?")


class Apt:
    specification = "{}={}"

    def __init__(self, download: Download) -> None:
        self._download = download
        self._files = repository.Files(ROLE)

    def pinned(self) -> bool:
        return self._files.apt_pin.exists()

    def files(self, version: str | None, source: Source | None) -> Texts:
        pin = version and f"Package: {' '.join(PACKAGES)}\nPin: version {version}\nPin-Priority: 1001\n"
        if not source or self._files.site_has(DEBIAN, f"{source.url}/stable/deb"):
            return self._files.for_apt(None, pin, self._download)
        return self._files.for_apt(source._replace(url=f"{source.url}/stable/deb/$(ARCH)"), pin, self._download)


class Dnf:
    specification = "{}-{}"

    def __init__(self) -> None:
        self._files = repository.Files(ROLE)
        self._locks = repository.ETC / "dnf/plugins/versionlock.list"

    def pinned(self) -> bool:
        return bool(_LOCKS.search(read_text(self._locks) or ""))

    def files(self, version: str | None, source: Source | None) -> Texts:
        ours = None
        if source and not self._files.site_has(REDHAT, f"{source.url}/stable/rpm"):
            ours = source._replace(url=f"{source.url}/stable/rpm/$basearch")
        # As in NVIDIA's own file: the signature is on the metadata, which holds the packages' checksums.
        texts = self._files.for_dnf(ours, "NVIDIA Container Toolkit", "repo_gpgcheck=1\ngpgcheck=0\n")
        old = read_text(self._locks)
        block = ""
        if version:
            locks = "".join(f"{name}-0:{version}.*\n" for name in PACKAGES)
            block = f"# BEGIN gpufleet.nvidia.container_toolkit\n{locks}# END gpufleet.nvidia.container_toolkit\n"
        if self.pinned():
            texts[self._locks] = _LOCKS.sub(block, old or "")
        elif block:
            texts[self._locks] = block + (old or "")
        return texts


class Result(TypedDict):
    changed: bool
    diff: list[dict[str, str]]
    pinned: bool
    installed: dict[str, str]
    complete: bool
    packages: list[str]


def run(options: Mapping[str, Any], check: bool, download: Download) -> Result:
    repository.check_family(options["family"])
    manager = Apt(download) if options["family"] == DEBIAN else Dnf()
    version = _version(options.get("version")) if options["state"] == "present" else None
    source = _source(options) if version and options["manage_repository"] else None
    pinned = manager.pinned()
    edits = edits_for(manager.files(version, source))
    installed = {name: found for name, found in repository.installed(options["family"]).items() if name in PACKAGES}
    return {
        "changed": bool(edits.apply(check)),
        "diff": edits.diff(masked),
        "pinned": pinned,
        "installed": installed,
        "complete": installed == dict.fromkeys(PACKAGES, version),
        "packages": [manager.specification.format(name, version) if version else name for name in PACKAGES],
    }


def _version(value: Any) -> str:
    text = DEFAULT_VERSION if is_blank(value) else str(value).strip()
    match = re.fullmatch(r"v?((\d{1,4})\.(\d{1,4})\.\d+(?:~rc\.\d+)?)(-\d+)?", text)
    if not match or (int(match[2]), int(match[3])) < OLDEST:
        raise Invalid(
            f"container_toolkit_version {quoted(value)} is not allowed. "
            f"Allowed: a whole version from {OLDEST[0]}.{OLDEST[1]}.0 on, such as {DEFAULT_VERSION}."
        )
    return match[1] + (match[4] or "-1")


def _source(options: Mapping[str, Any]) -> Source:
    url = repository.parse_url(options.get("repository"), f"{ROLE}_repository", DEFAULT_REPOSITORY).rstrip("/")
    return Source(url, repository.parse_url(options.get("key_url"), f"{ROLE}_key_url", f"{url}/gpgkey"))
