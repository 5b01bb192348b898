import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages import repository
from ansible_collections.gpufleet.nvidia.plugins.module_utils._toolkit import packages

KEY = b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n"
NVIDIA = packages.DEFAULT_REPOSITORY


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(repository, "ETC", tmp_path)
    monkeypatch.setattr(repository, "run_program", lambda command: "installed libnvidia-container1 1.20.0-1\n")

    def run(key=KEY, check=False, **options):
        options = {"family": "Debian", "state": "present", "manage_repository": True, **options}
        return packages.run(options, check, lambda url: run.downloads.append(url) or key)

    run.downloads = []
    return run


def files(folder):
    return sorted(path.suffix for path in folder.rglob("*") if path.is_file())


def test_the_key_is_fetched_only_when_the_source_or_version_changes(run):
    result = run()
    assert result["changed"] and not result["complete"]
    assert not run(version=" ", repository=NVIDIA + "/")["changed"]
    assert run.downloads == [f"{NVIDIA}/gpgkey"]
    assert run(version="v1.19.1")["packages"][0] == "nvidia-container-toolkit=1.19.1-1"
    assert len(run.downloads) == 2


@pytest.mark.parametrize(
    ("family", "name", "text", "ours"),
    [
        ("Debian", "apt/sources.list.d/n.list", f"deb [signed-by=/k] {NVIDIA}/stable/deb/$(ARCH) /\n", False),
        ("Debian", "apt/sources.list.d/n.list", f"#deb {NVIDIA}/stable/deb/$(ARCH) /\n", True),
        ("Debian", "apt/sources.list.d/n.sources", f"URIs: {NVIDIA}/stable/deb/amd64\nEnabled: no\n", True),
        ("RedHat", "yum.repos.d/n.repo", f"[a]\nbaseurl={NVIDIA}/stable/rpm/$basearch\n[b]\nenabled=0\n", False),
        ("RedHat", "yum.repos.d/n.repo", f"[a]\r\nbaseurl={NVIDIA}/stable/rpm/$basearch\r\nenabled=0\r\n", True),
    ],
)
def test_the_sites_own_entry_for_the_repository_is_not_doubled(run, tmp_path, family, name, text, ours):
    site = tmp_path / name
    site.parent.mkdir(parents=True)
    site.write_text(text)
    run(family=family)
    assert bool(list(site.parent.glob("gpufleet-*"))) == ours
    assert run(family=family, state="absent")["pinned"]
    assert list(site.parent.iterdir()) == [site]


def test_without_a_repository_there_is_only_the_pin(run, tmp_path):
    run(manage_repository=False)
    assert files(tmp_path) == [".pref"]


def test_check_mode_writes_nothing(run, tmp_path):
    assert len(run(check=True)["diff"]) == 3
    assert files(tmp_path) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 1.2}, "container_toolkit_version 1.2 is not allowed"),
        ({"version": "1.17.8"}, "from 1.18.0 on"),
        ({"version": "latest"}, "'latest' is not allowed"),
        ({"repository": "https://mirror/a\ndeb b"}, "container_toolkit_repository is not allowed"),
        ({"key_url": "https://me:secret@mirror/key"}, "without spaces or credentials"),
        ({"key": b"<html>Log in</html>"}, "not an ASCII-armoured OpenPGP key"),
        ({"family": "Suse"}, "Allowed: Debian, RedHat"),
    ],
)
def test_bad_input_changes_nothing(run, tmp_path, options, message):
    with pytest.raises(Invalid, match=message):
        run(**options)
    assert files(tmp_path) == []
