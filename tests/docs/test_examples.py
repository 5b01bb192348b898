"""Every name and value in the manual's examples is one that the collection takes. tests/integration/docs runs them."""

import re
import shlex

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.inventory import detect_range, expand_hostname_range

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.options import parse_options
from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.parse import parse_policy
from support import ROOT, manual

ROLES = tuple(f"{path.name}_" for path in ROOT.glob("roles/[!_]*"))
ROLE_OPTIONS = {
    name: option
    for path in ROOT.glob("roles/*/meta/argument_specs.yml")
    for entry in yaml.safe_load(path.read_text())["argument_specs"].values()
    for name, option in entry.get("options", {}).items()
}
SOURCE = "".join(
    path.read_text()
    for pattern in ("plugins/**/*.py", "playbooks/*.yml", "playbooks/internal/**/*.yml", "roles/*/*/*.yml")
    for path in ROOT.glob(pattern)
)
WORDS = set(re.findall(r"\w+", SOURCE))
PARSERS = {"gpu_config_policy": parse_policy, "gpu_config_host_policy": parse_policy, "gpufleet_health": parse_options}


def variables(tree):
    """Ours, wherever they stand in an inventory, a playbook or a file of variables."""
    if isinstance(tree, list):
        for item in tree:
            yield from variables(item)
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if str(key).startswith(("gpufleet_", *ROLES)):
            yield key, value
        else:
            yield from variables(value)


def examples(page):
    for language, text in manual.blocks(page):
        if language == "yaml":
            yield from variables(list(yaml.safe_load_all(text)))
    for command in manual.all_commands(page):
        words = shlex.split(command.text, comments=True) if command.text.startswith("ansible-playbook") else []
        for flag, word in zip(words, words[1:]):
            if flag == "-e" and not word.startswith("@"):
                yield from variables(yaml.safe_load(word) if word.startswith("{") else dict([word.split("=", 1)]))


@pytest.mark.parametrize("page", manual.PAGES)
def test_variables_exist_and_their_values_are_allowed(page):
    for name, value in examples(page):
        assert name in WORDS, f"nothing reads {name}"
        if "{{" in str(value):
            continue
        if name in ROLE_OPTIONS:
            assert ArgumentSpecValidator({name: ROLE_OPTIONS[name]}).validate({name: value}).error_messages == []
        if name in PARSERS:
            PARSERS[name](value)


@pytest.mark.parametrize("page", manual.PAGES)
def test_what_is_named_in_the_collection_exists(page):
    places = ("playbooks/{}.yml", "roles/{}", "plugins/modules/{}.py", "plugins/filter/{}.py", "plugins/callback/{}.py")
    names = set(re.findall(r"gpufleet\.nvidia\.([a-z_]+)", (ROOT / page).read_text()))
    assert {name for name in names if not any((ROOT / place.format(name)).exists() for place in places)} == set()


def test_ansible_takes_the_ranges_of_hosts_in_inventories():
    """Summaries fold names as gpu[01-16], which an inventory does not take."""
    texts = [text for page in manual.PAGES for language, text in manual.blocks(page) if language == "yaml"]
    inventories = [tree for tree in map(yaml.safe_load, texts) if isinstance(tree, dict) and "gpu" in tree]
    names = [name for tree in inventories for group in tree.values() for name in group.get("hosts", ())]
    assert [host for name in filter(detect_range, names) for host in expand_hostname_range(name)]


def test_the_guides_teach_one_name_for_each_consent():
    taught = {
        name for page in manual.PAGES for name, _ in examples(page) if re.search(r"(drain|reset|reboot)_ok", name)
    }
    assert taught <= {"gpufleet_drain_ok", "gpufleet_reset_ok", "gpufleet_reboot_ok"}
    assert "gpufleet_drain_ok" in taught


def test_the_readme_leads_to_every_page():
    assert [page for page in manual.PAGES[1:] if f"]({page})" not in (ROOT / "README.md").read_text()] == []
