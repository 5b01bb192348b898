"""The files that add one of NVIDIA's package repositories to apt or dnf. Each role has its own."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .._base.errors import GpuFleetError, Invalid
from .._base.files import read_bytes
from .._base.process import ProgramError, run_program
from .._base.values import is_blank, quoted

ETC = Path("/etc")
DEBIAN, REDHAT = "Debian", "RedHat"
_QUERIES = {
    DEBIAN: ("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Version}\\n"),
    REDHAT: ("rpm", "--query", "--all", "--queryformat=installed %{NAME} %{VERSION}-%{RELEASE}\\n"),
}

Download = Callable[[str], bytes]


class Source(NamedTuple):
    url: str
    key_url: str


class Files:
    """Its methods give the wanted text of each file, or None for no file."""

    def __init__(self, role: str) -> None:
        self._role = role
        self._stem = f"gpufleet-{role.replace('_', '-')}"
        self.header = f"# Written by the Ansible role gpufleet.nvidia.{role}, which overwrites edits.\n"
        self.apt_pin = ETC / f"apt/preferences.d/{self._stem}.pref"
        self._apt_key = ETC / f"apt/keyrings/{self._stem}.asc"
        self._apt_list = ETC / f"apt/sources.list.d/{self._stem}.list"
        self._dnf_repo = ETC / f"yum.repos.d/{self._stem}.repo"

    def site_has(self, family: str, url: str) -> bool:
        """Whether another file has the repository enabled. A second entry with another key makes apt fail."""
        folder = self._apt_list.parent
        apt = [ETC / "apt/sources.list", *folder.glob("*.list"), *folder.glob("*.sources")]
        files = set(apt if family == DEBIAN else self._dnf_repo.parent.glob("*.repo"))
        address = re.compile(rf"(?m)^[^#\n]*{re.escape(url)}")
        off = re.compile(r"(?mi)^enabled\s*[:=]\s*(0|no|false)\s*$")
        for file in files - {self._apt_list, self._dnf_repo}:
            text = file.read_text(errors="replace") if file.is_file() else ""
            sections = re.split(r"(?m)^(?=\[)" if file.suffix == ".repo" else r"\n\s*\n", text)
            if any(address.search(section) and not off.search(section) for section in sections):
                return True
        return False

    def for_apt(self, source: Source | None, pin: str | None, download: Download) -> dict[Path, str | None]:
        """The key is fetched only when the entry or the pin changes."""
        texts = {self._apt_key: None, self._apt_list: None, self.apt_pin: pin and self.header + pin}
        if source:
            entry = f"deb [signed-by={self._apt_key}] {source.url} /"
            texts[self._apt_list] = f"{self.header}# Key: {source.key_url}\n{entry}\n"
            same = all(_text(file) == texts[file] for file in (self._apt_list, self.apt_pin))
            texts[self._apt_key] = (same and _text(self._apt_key)) or self._key(source.key_url, download)
        return texts

    def for_dnf(self, source: Source | None, title: str, options: str) -> dict[Path, str | None]:
        if not source:
            return {self._dnf_repo: None}
        section = f"[{self._stem}]\nname={title}\nbaseurl={source.url}\nenabled=1\n{options}gpgkey={source.key_url}\n"
        return {self._dnf_repo: self.header + section}

    def _key(self, url: str, download: Download) -> str:
        key = download(url).decode(errors="replace").lstrip("\ufeff").replace("\r\n", "\n")
        if "-----BEGIN PGP PUBLIC KEY BLOCK-----" not in key:
            raise Invalid(f"{url} is not an ASCII-armoured OpenPGP key. Check {self._role}_key_url.")
        return key


def _text(path: Path) -> str | None:
    content = read_bytes(path)
    return None if content is None else content.decode(errors="replace")


def check_family(family: Any) -> None:
    if family not in _QUERIES:
        raise Invalid(f"The Linux family {quoted(family)} is not supported. Allowed: {', '.join(_QUERIES)}.")


def parse_url(value: Any, name: str, default: str) -> str:
    url = default if is_blank(value) else str(value).strip()
    if not re.fullmatch(r"(https?|file)://[^\s#@\[\]\"]+", url):
        raise Invalid(f"{name} is not allowed. Allowed: an https, http or file URL without spaces or credentials.")
    return url


def installed(family: str) -> dict[str, str]:
    """The version of each package on the host."""
    try:
        rows = [line.split() for line in run_program(_QUERIES[family]).splitlines()]
    except ProgramError as error:
        raise GpuFleetError(f"Cannot list the installed packages. {error}") from error
    return {row[1]: row[2] for row in rows if len(row) == 3 and row[0] == "installed"}
