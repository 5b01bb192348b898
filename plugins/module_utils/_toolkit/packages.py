"""The package repository, and the pin that holds the toolkit's four packages at one version."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple

from .._errors import GpuFleetError, Invalid
from .._program import run_program
from .._text import is_blank, shown
from .files import HEADER, Edits, Texts, read_text

PACKAGES = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
DEFAULT_VERSION = "1.20.0"
OLDEST = (1, 18)  # The first nvidia-ctk that writes drop-ins.
DEFAULT_REPOSITORY = "https://nvidia.github.io/libnvidia-container"
STEM = "gpufleet-container-toolkit"
ETC = Path("/etc")

_LOCKS = re.compile(r"(?ms)^# BEGIN gpufleet\.nvidia\.container_toolkit$.*?^# END [^\n]*\n?")


class Source(NamedTuple):
    url: str
    key_url: str


class Apt:
    query = ("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Version}\\n")
    specification = "{}={}"

    def __init__(self, download: Callable[[str], bytes]) -> None:
        self._download = download
        self._key = ETC / f"apt/keyrings/{STEM}.asc"
        self._list = ETC / f"apt/sources.list.d/{STEM}.list"
        self._pin = ETC / f"apt/preferences.d/{STEM}.pref"

    def pinned(self) -> bool:
        return self._pin.exists()

    def files(self, version: str | None, source: Source | None) -> Texts:
        texts: Texts = {self._key: None, self._list: None, self._pin: None}
        if version:
            texts[self._pin] = f"{HEADER}Package: {' '.join(PACKAGES)}\nPin: version {version}\nPin-Priority: 1001\n"
        # Two entries for one address with different keys make apt fail for every package.
        others = [ETC / "apt/sources.list", *self._list.parent.glob("*.list"), *self._list.parent.glob("*.sources")]
        if source and not _lists(f"{source.url}/stable/deb", [file for file in others if file != self._list]):
            entry = f"deb [signed-by={self._key}] {source.url}/stable/deb/$(ARCH) /"
            texts[self._list] = f"{HEADER}# Key: {source.key_url}\n{entry}\n"
            same = all(read_text(file) == texts[file] for file in (self._list, self._pin))
            texts[self._key] = (same and read_text(self._key)) or self._fetch_key(source.key_url)
        return texts

    def _fetch_key(self, url: str) -> str:
        key = self._download(url).decode(errors="replace").lstrip("\ufeff").replace("\r\n", "\n")
        if "-----BEGIN PGP PUBLIC KEY BLOCK-----" not in key:
            raise Invalid(f"{url} is not an ASCII-armoured OpenPGP key. Check container_toolkit_key_url.")
        return key


class Dnf:
    query = ("rpm", "--query", "--all", "--queryformat=installed %{NAME} %{VERSION}-%{RELEASE}\\n")
    specification = "{}-{}"

    def __init__(self) -> None:
        self._repo = ETC / f"yum.repos.d/{STEM}.repo"
        self._locks = ETC / "dnf/plugins/versionlock.list"

    def pinned(self) -> bool:
        return bool(_LOCKS.search(read_text(self._locks) or ""))

    def files(self, version: str | None, source: Source | None) -> Texts:
        texts: Texts = {self._repo: None}
        others = [file for file in self._repo.parent.glob("*.repo") if file != self._repo]
        if source and not _lists(f"{source.url}/stable/rpm", others):
            # As in NVIDIA's own file: the signature is on the metadata, which holds the packages' checksums.
            texts[self._repo] = (
                f"{HEADER}[{STEM}]\nname=NVIDIA Container Toolkit\nbaseurl={source.url}/stable/rpm/$basearch\n"
                f"enabled=1\nrepo_gpgcheck=1\ngpgcheck=0\ngpgkey={source.key_url}\n"
            )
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


def run(options: Mapping[str, Any], check: bool, download: Callable[[str], bytes]) -> dict[str, Any]:
    if options["family"] not in ("Debian", "RedHat"):
        raise Invalid(f"The Linux family {shown(options['family'])} is not supported. Allowed: Debian, RedHat.")
    manager = Apt(download) if options["family"] == "Debian" else Dnf()
    version = _version(options.get("version")) if options["state"] == "present" else None
    source = _source(options) if version and options["manage_repository"] else None
    pinned = manager.pinned()
    edits = Edits(manager.files(version, source))
    installed = _installed(manager.query)
    if not check:
        edits.make()
    return {
        "changed": bool(edits.paths),
        "diff": edits.diff(),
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
            f"container_toolkit_version {shown(value)} is not allowed. "
            f"Allowed: a whole version from {OLDEST[0]}.{OLDEST[1]}.0 on, such as {DEFAULT_VERSION}."
        )
    return match[1] + (match[4] or "-1")


def _source(options: Mapping[str, Any]) -> Source:
    url = _url(options, "repository", DEFAULT_REPOSITORY).rstrip("/")
    return Source(url, _url(options, "key_url", f"{url}/gpgkey"))


def _url(options: Mapping[str, Any], name: str, default: str) -> str:
    url = default if is_blank(options.get(name)) else options[name].strip()
    if not re.fullmatch(r"(https?|file)://[^\s#@\[\]\"]+", url):
        raise Invalid(
            f"container_toolkit_{name} is not allowed. "
            "Allowed: an https, http or file URL without spaces or credentials."
        )
    return url


def _lists(url: str, files: list[Path]) -> bool:
    """Whether one of the site's own files has the repository, and has it enabled."""
    address = re.compile(rf"(?m)^[^#\n]*{re.escape(url)}")
    off = re.compile(r"(?mi)^enabled\s*[:=]\s*(0|no|false)\s*$")
    for file in files:
        text = file.read_text(errors="replace") if file.is_file() else ""
        sections = re.split(r"(?m)^(?=\[)" if file.suffix == ".repo" else r"\n\s*\n", text)
        if any(address.search(section) and not off.search(section) for section in sections):
            return True
    return False


def _installed(query: tuple[str, ...]) -> dict[str, str]:
    try:
        rows = [line.split() for line in run_program(query).splitlines()]
    except GpuFleetError as error:
        raise GpuFleetError(f"Cannot list the installed packages. {error}") from error
    return {row[1]: row[2] for row in rows if len(row) == 3 and row[0] == "installed" and row[1] in PACKAGES}
