import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm.conf import editor, nodes
from ansible_collections.gpufleet.nvidia.plugins.module_utils._slurm_hook_setup.hook_config import NO_HOOKS, HookConfig
from support import shared_data

ALL = ["prolog", "epilog", "periodic"]
MARK = "# gpufleet.nvidia v1:"


@pytest.fixture
def edit(tmp_path):
    """Connects the points in a slurm.conf, and returns its text."""
    path = tmp_path / "slurm.conf"

    def edit(text, hook_types, every_line=False, interval=300, tagged=None):
        if text is not None:
            path.write_bytes(text.encode())
        hook_config = HookConfig(editor.Config(path), "/s", "/p")
        hook_config.connect(hook_types, every_line, interval)
        if tagged is not None:
            hook_config.set_nvgpufreq_nodes(tagged)
        editor.save(hook_config.changed, backup=False)
        return path.read_bytes().decode()

    return edit


def test_an_old_slurm_gets_a_wrapper_in_the_sites_line(edit):
    assert edit("prolog = /site/p  # keep\r\nX=1\r\n", ["prolog"]) == (
        f"{MARK} replaced Prolog=/site/p\r\nprolog = /s/gpufleet-prolog-wrapper  # keep\r\nX=1\r\n"
    )


def test_a_new_slurm_gets_the_last_prolog_and_the_first_epilog(edit):
    assert edit("Prolog=/a\nProlog=/b\nEpilog=/c\nEpilog=/d\n", ["prolog", "epilog"], every_line=True) == (
        f"Prolog=/a\nProlog=/b\n{MARK} added Prolog\nProlog=/s/gpufleet-prolog\n"
        f"{MARK} added Epilog\nEpilog=/s/gpufleet-epilog\nEpilog=/c\nEpilog=/d\n"
    )


def test_an_upgrade_of_slurm_changes_nothing(edit):
    wired = edit("Prolog=/a\nEpilog=/b\n", ALL)
    assert edit(None, ALL, every_line=True) == wired


@pytest.mark.parametrize("every_line", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "ClusterName=c",
        "PROLOG=/a\r\nEpilog=/b",
        'Prolog="/a b/p"\nEpilog=\\\n  /site/e\\#1 # why\n',
        'Prolog=""\nHealthCheckInterval=0\n',
        "Prolog=/x/*/p\nEpilog=/e.d/*\n",
        "HealthCheckProgram=/usr/sbin/nhc\nHealthCheckInterval=60\n",
        "#Prolog=/off\nPrologSlurmctld=/ctl\nPrologFlags=Alloc\n",
    ],
)
def test_a_second_run_changes_nothing_and_removal_restores_every_byte(edit, text, every_line):
    wired = edit(text, ALL, every_line)
    assert "gpufleet-prolog" in wired
    assert edit(None, ALL, every_line) == wired
    assert edit(None, [], every_line) == text


@pytest.mark.parametrize("every_line", [False, True])
@pytest.mark.parametrize("name", ["docker-centos7", "ngscopeclient", "omnistat", "uco-creic"])
def test_real_sites_files(edit, tmp_path, name, every_line):
    text = shared_data("slurm", f"{name}.slurm.conf").read_bytes().decode()
    edit(text, [])
    first = next(iter(nodes.by_name(editor.Config(tmp_path / "slurm.conf"))))
    edit(None, ALL, every_line, tagged=[first])
    summary = HookConfig(editor.Config(tmp_path / "slurm.conf"), "/s", "/p").summary()
    assert (summary["points"], summary["tagged"]) == (ALL, first)
    edit(None, [], tagged=[])
    assert HookConfig(editor.Config(tmp_path / "slurm.conf"), "/s", "/p").summary() == NO_HOOKS
    assert edit(text, ALL, every_line) != text
    assert edit(None, []) == text


def test_the_line_in_an_include_is_edited_there(edit, tmp_path):
    (tmp_path / "hooks.conf").write_text("Prolog=/a\n")
    assert edit("Include hooks.conf\n", ["prolog"]) == "Include hooks.conf\n"
    assert "wrapper" in (tmp_path / "hooks.conf").read_text()


@pytest.mark.parametrize(
    ("pattern", "joined"),
    [("/d/*", "/d/00-gpufleet-prolog"), ("/d/p*.sh", "/d/p00-gpufleet-prolog.sh"), ("/d/[0-9]*", None), ("/*/p", None)],
)
def test_a_directory_of_prologs_is_joined_and_slurm_conf_stays(edit, tmp_path, pattern, joined):
    text = f"Prolog={pattern}\n"
    assert (edit(text, ["prolog"]) == text) == bool(joined)
    assert HookConfig(editor.Config(tmp_path / "slurm.conf"), "/s", "/p").joined("prolog") == joined


@pytest.mark.parametrize(
    ("text", "interval"),
    [("X=1\n", "120"), ("HealthCheckInterval=45\n", "45"), ("HealthCheckProgram=/usr/sbin/nhc\n", None)],
)
def test_the_interval_is_ours_only_where_it_starts_nothing_of_the_sites(edit, tmp_path, text, interval):
    edit(text, ["periodic"])
    edit(None, ["periodic"], interval=120)
    assert editor.Config(tmp_path / "slurm.conf").get("HealthCheckInterval") == interval


def test_a_line_that_the_site_rewrote_is_wrapped_anew(edit):
    wired = edit("Prolog=/old\n", ["prolog"])
    assert edit(wired.replace("/s/gpufleet-prolog-wrapper", "/new"), ["prolog"]) == wired.replace("/old", "/new")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Prolog=/s/gpufleet-prolog-wrapper\n", "the comment that says what it wraps is gone"),
        ("Prolog=/elsewhere/gpufleet-prolog\n", "but slurm_hooks_directory is /s"),
        ("Prolog=/s/gpufleet-prolog\nProlog=/site\n", "runs only the last"),
        ("Prolog=/site\nProlog=/s/gpufleet-prolog\n", "runs only the last"),
        ("Prolog=prolog.sh\n", "is no full path"),
        ("# gpufleet.nvidia v2: added Prolog\nProlog=/s/gpufleet-prolog\n", "format version 2"),
    ],
)
def test_what_would_lose_a_prolog_is_refused(edit, text, message):
    with pytest.raises(Invalid, match=message):
        edit(text, ["prolog"])


def test_a_health_check_that_the_site_adds_later_is_not_masked(edit):
    wired = edit("", ["periodic"], every_line=True)
    with pytest.raises(Invalid, match="several HealthCheckProgram= lines"):
        edit("HealthCheckProgram=/usr/sbin/nhc\n" + wired, ["periodic"], every_line=True)


@pytest.mark.parametrize("before", [None, "required /x/pyxis.so", "include /etc/slurm/plugstack.conf.d/*.conf\r\n"])
def test_spank_is_one_include_in_plugstack_conf(edit, tmp_path, before):
    path = tmp_path / "plug.conf"
    if before:
        path.write_bytes(before.encode())
    assert edit("PlugStackConfig=plug.conf\n", ["spank"]) == "PlugStackConfig=plug.conf\n"
    edit(None, ["spank"])
    assert path.read_text().splitlines()[-2:] == [f"{MARK} added include", "include /p/*.conf"]
    edit(None, [])
    assert (path.read_bytes().decode() if path.exists() else None) == before


@pytest.mark.parametrize(("extra", "types"), [("", "gpu"), ("AccountingStorageTRES=gres/nvgpufreq\n", "gpu,nvgpufreq")])
def test_the_tag_keeps_other_gres_and_its_type_goes_with_the_last(edit, extra, types):
    text = f"{extra}GresTypes=gpu\nNodeName=n[1-2] Gres=gpu:a100:4\n"
    assert "Gres=gpu:a100:4,nvgpufreq:1\n" in edit(text, [], tagged=["n1", "n2"])
    assert edit(None, [], tagged=[]) == text.replace("GresTypes=gpu", f"GresTypes={types}")
