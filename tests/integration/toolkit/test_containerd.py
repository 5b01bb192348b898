import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import GpuFleetError

CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNTIME = "/usr/bin/nvidia-container-runtime"
SYSTEMD = f"""
[{CRI}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
CNI = f'[{CRI}.cni]\nconf_dir = "/site/cni"\n'
REGISTRY = f'version = 2\n[{CRI}.registry.configs."r.example.org".auth]\npassword = "hunter2"\n{SYSTEMD}'
BOTH = pytest.mark.parametrize("suite", ["bookworm", "trixie"])


def refused(site, message, **options):
    before = site.files()
    with pytest.raises(GpuFleetError, match=message):
        site.run("containerd", **options)
    assert site.files() == before


@BOTH
@pytest.mark.parametrize(
    "main",
    [None, f"# Like Debian's.\nversion = 2\n{CNI}", f"version = 2\nimports = []\n{CNI}{SYSTEMD}".replace("\n", "\r\n")],
    ids=["no file", "built-in runc", "systemd cgroups and CRLF"],
)
def test_the_runtime_is_added_kept_and_removed_without_a_trace(site, main):
    if main:
        site.write("containerd_config", main)
    before = site.files()
    assert site.run("containerd", check=True)["changed"]
    assert site.files() == before

    site.run("containerd")
    cri = site.cri()
    runtimes = cri["containerd"]["runtimes"]
    assert runtimes["nvidia"]["options"]["BinaryName"] == RUNTIME
    assert runtimes["runc"]["runtime_type"] == "io.containerd.runc.v2"
    assert cri["containerd"]["default_runtime_name"] == "runc"
    assert runtimes["nvidia"]["options"].get("SystemdCgroup", False) == ("Systemd" in (main or ""))
    assert cri["cni"]["conf_dir"] == ("/site/cni" if main else "/etc/cni/net.d")
    assert not site.run("containerd")["changed"]

    site.run(state="absent")
    assert site.files() == before


@BOTH
def test_settings_from_an_imported_file_survive_and_its_password_stays_private(site):
    main = f'version = 2\nimports = ["{site.paths["containerd_drop_in"].parent}/*.toml"]\n'
    site.write("containerd_config", main)
    site.write("containerd_drop_in", REGISTRY, "10-registry.toml")
    result = site.run("containerd")
    cri = site.cri()
    assert cri["registry"]["configs"]["r.example.org"]["auth"]["password"] == "hunter2"
    assert cri["containerd"]["runtimes"]["nvidia"]["options"]["SystemdCgroup"]
    assert site.paths["containerd_config"].read_text() == main
    assert "hunter2" not in str(result)
    assert site.paths["containerd_drop_in"].stat().st_mode & 0o777 == 0o600


def test_a_later_import_that_displaces_the_runtime_is_named_and_a_later_name_mends_it(site):
    site.write("containerd_config", 'version = 2\nimports = ["conf.d/*.toml"]\n')
    site.run("containerd")
    site.write("containerd_drop_in", REGISTRY, "registry.toml")
    refused(site, "because .*/registry.toml replaces it")

    last = site.paths["containerd_drop_in"].with_name("zz-nvidia.toml")
    site.run("containerd", containerd_drop_in=str(last))
    assert "nvidia" in site.cri()["containerd"]["runtimes"]
    assert sorted(path.name for path in last.parent.iterdir()) == ["registry.toml", "zz-nvidia.toml"]


def test_other_files_in_the_folder_are_not_woken_up(site):
    site.write("containerd_config", "version = 2\n")
    site.write("containerd_drop_in", f"version = 2\n{CNI}", "old.toml")
    site.run("containerd")
    assert site.cri()["cni"]["conf_dir"] == "/etc/cni/net.d"


def test_a_later_edit_of_the_sites_file_reaches_the_drop_in(site):
    main = site.write("containerd_config", f"version = 2\n{CNI}")
    site.run("containerd")
    main.write_text(main.read_text().replace("/site/cni", "/new/cni"))
    site.run("containerd")
    assert site.cri()["cni"]["conf_dir"] == "/new/cni"


def test_an_unset_default_leaves_the_default_runtime_as_it_is(site):
    for wish, name in (("yes", "nvidia"), ("", "nvidia"), ("false", "runc")):
        site.run("containerd", default_runtime=wish)
        assert site.cri()["containerd"]["default_runtime_name"] == name


def test_a_drop_in_from_before_is_adopted_unless_settings_would_be_lost(site):
    site.write("containerd_config", f'version = 2\nimports = ["conf.d/99-nvidia.toml"]\n{SYSTEMD}')
    theirs = f"version = 2\n[{CRI}.containerd]\ndefault_runtime_name = 'nvidia'\n{SYSTEMD}"
    site.write("containerd_drop_in", theirs + CNI)
    refused(site, "not written by this role.*cni.conf_dir")
    site.write("containerd_drop_in", theirs)
    site.run("containerd")
    assert site.cri()["containerd"]["default_runtime_name"] == "nvidia"
    site.run(state="absent")
    assert site.paths["containerd_drop_in"].read_text() == theirs


def test_a_drop_in_that_the_site_has_come_to_import_by_name_is_emptied_and_not_removed(site):
    site.run("containerd")
    site.write("containerd_config", 'version = 2\nimports = ["conf.d/99-nvidia.toml"]\n')
    site.run(state="absent")
    assert site.paths["containerd_drop_in"].exists(), "containerd does not start without a file it imports by name"
    assert list(site.cri()["containerd"]["runtimes"]) == ["runc"]


def test_a_nested_import_that_displaces_the_runtime_is_refused(site):
    site.write("containerd_config", 'version = 2\nimports = ["outer.toml"]\n')
    site.write("containerd_config", 'version = 2\nimports = ["inner.toml"]\n', "outer.toml")
    site.write("containerd_config", f"version = 2\n{CNI}", "inner.toml")
    refused(site, "a file that it imports later")


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ('disabled_plugins = ["cri"]\n', "turns CRI off"),
        ("[plugins.cri]\n", "has no `version = 2`"),
        ('version = 2\nimports = ["gone.toml"]\n', "gone.toml, which does not exist"),
        ("version = 2\n[plugins\n", "not valid TOML"),
        ("version = 2\n".encode("utf-16"), "not UTF-8"),
        ('version = 2\noom_score = "high"\n', "config dump` failed"),
        (
            f"version = 2\n[{CRI}.containerd.runtimes.nvidia.options]\nBinaryName = '/usr/local/nvidia/toolkit/x'\n",
            "The GPU Operator manages containerd",
        ),
    ],
)
def test_a_file_that_cannot_take_the_runtime_is_refused_before_the_packages(site, main, message):
    site.write("containerd_config", main)
    refused(site, message, state="examined")


def test_a_template_of_k3s_is_refused(site):
    refused(site, "template of k3s", containerd_config=str(site.root / "config.toml.tmpl"))
