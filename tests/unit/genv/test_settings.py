import re
import subprocess

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Invalid
from ansible_collections.gpufleet.nvidia.plugins.module_utils._genv.settings import parse
from support import ROOT

ROLE = ROOT / "roles" / "genv"
DEFAULTS = yaml.safe_load((ROLE / "defaults" / "main.yml").read_text())


def from_role(variables):
    return parse({name.removeprefix("genv_"): value for name, value in variables.items()})


@pytest.mark.parametrize("blank", [None, "", "  "])
def test_blank_answers_are_the_roles_defaults(blank):
    on = {"genv_enforce": True, "genv_monitor": True, "genv_group": "gpu"}
    assert from_role({**dict.fromkeys(DEFAULTS, blank), **on}) == from_role({**DEFAULTS, **on})


def test_by_default_no_service_runs_and_only_the_folder_is_set():
    settings = from_role(DEFAULTS)
    assert (settings.enforce, settings.monitor) == (None, None)
    assert settings.environment == {"GENV_TMPDIR": "/var/tmp/genv"}


def test_switches_become_the_integers_that_genv_reads():
    settings = parse({"bypass": "yes", "terminate_processes": "false", "environment": {"GENV_OTHER": True}})
    assert settings.environment == {
        "GENV_TMPDIR": "/var/tmp/genv",
        "GENV_BYPASS": "1",
        "GENV_TERMINATE_PROCESSES": "0",
        "GENV_OTHER": "1",
    }


def test_text_stays_text_in_shells_and_units():
    text = """a "b" 'c' $HOME %h \\n"""
    quoted = parse({"environment": {"GENV_NOTE": text}}).for_templates()
    script = f"printf %s {quoted['shell_environment']['GENV_NOTE']}"
    assert subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout == text
    assert quoted["unit_environment"][-1] == r'''"GENV_NOTE=a \"b\" 'c' $HOME %%h \\n"'''


@pytest.mark.parametrize("consent", [None, False, "false", "no"])
def test_root_service_on_an_open_folder_needs_consent(consent):
    with pytest.raises(Invalid, match=r"genv_group.*genv_enforce_trust_all_users"):
        parse({"enforce": True, "enforce_trust_all_users": consent})


@pytest.mark.parametrize("trust", [{"group": "gpu"}, {"enforce_trust_all_users": "true"}])
def test_root_service_runs_with_a_group_or_consent(trust):
    assert " ".join(parse({"enforce": True, **trust}).enforce) == (
        "--interval 10 --env-devices --env-memory --no-non-env-processes"
    )


@pytest.mark.parametrize(("enforce", "most"), [(True, [0, None]), (False, [None, None])])
def test_one_users_quota_needs_no_general_one_and_holds_only_while_it_is_enforced(enforce, most):
    quota = parse({"enforce": enforce, "group": "gpu", "enforce_max_devices_for_user": {"bob": "0"}}).quota
    assert [quota.of("bob"), quota.of("alice")] == most


@pytest.mark.parametrize(("address", "closed"), [(None, True), ("::1", True), ("0.0.0.0", False)])
def test_monitor_is_on_loopback_unless_opened(address, closed):
    assert parse({"monitor": True, "monitor_address": address}).monitor_on_loopback is closed


@pytest.mark.parametrize(
    ("name", "value", "says"),
    [
        ("state", "gone", "present or absent"),
        ("version", "latest", "one exact version"),
        ("python", "python3", "an absolute path"),
        ("tmpdir", "genv", "an absolute path"),
        ("tmpdir", "/var/tmp/../genv", "an absolute path"),
        ("tmpdir", "/var/tmp/", "a folder of its own"),
        ("group", "gpu users", "without spaces"),
        ("bypass", "maybe", "true or false"),
        ("monitor_port", 80, "from 1024 to 65535"),
        ("monitor_address", "1.2.3", "an IP address"),
        ("enforce_interval", 0, "from 1 to"),
        ("enforce_max_devices_per_user", 1.5, "a whole number"),
        ("enforce_max_devices_for_user", ["bob=1"], "a mapping"),
        ("enforce_max_devices_for_user", {"bob": -1}, "a whole number"),
        ("environment", {"PATH": "/bin"}, "starts with GENV_"),
        ("environment", {"GENV_BYPASS": 1}, "genv_bypass instead"),
        ("environment", {"GENV_NOTE": "a\nb"}, "one line"),
    ],
)
def test_bad_value_is_named_with_what_is_allowed(name, value, says):
    with pytest.raises(Invalid, match=f"genv_{name}.*{re.escape(says)}"):
        parse({name: value})


def test_the_guides_examples_are_valid():
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "genv.md").read_text(), re.DOTALL)
    examples = [example for example in map(yaml.safe_load, blocks) if isinstance(example, dict)]
    assert examples
    for example in examples:
        assert set(example) <= set(DEFAULTS)
        from_role(example)
