"""The policies and the flag table in the manual, and its links."""

import re

import pytest
import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._policy.parse import SETTING_NAMES
from support import ROOT
from support.engine import apply, roll_out

PAGES = ["docs/start.md", "docs/policy.md", "docs/rollout.md", "roles/gpu_config/README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_each_policy_applies_to_a_mixed_node(make_host, page):
    blocks = [yaml.safe_load(text) for text in re.findall(r"```yaml\n(.*?)```", (ROOT / page).read_text(), re.S)]
    known = yaml.safe_load((ROOT / "roles/gpu_config/defaults/main.yml").read_text())
    blocks = [block for block in blocks if "gpu" not in block]  # That is an inventory.
    assert blocks
    for block in blocks:
        variables = block[0]["roles"][0] if isinstance(block, list) else block
        assert variables.keys() <= {"role", *known}
        make_host("a100", "h100", *["t4"] * ("T4" in str(block))).activate()
        policy = variables.get("gpu_config_policy") or variables["gpu_config_host_policy"]
        apply(gpus=0, ecc=False if policy.get("ecc") else None)
        assert roll_out(policy)["changes"]
        assert not roll_out(policy)["changed"]


def test_the_table_of_flags_has_a_working_example_of_every_setting(make_host):
    make_host("a100", "k80").activate()
    rows = dict(re.findall(r"(?m)^\| `(\w+)` \| `([^`]+)`[^|]*\|", (ROOT / "docs/policy.md").read_text()))
    assert rows.keys() == {"gpus", *SETTING_NAMES}
    for key in SETTING_NAMES:
        assert apply(check=True, gpus=int(key == "auto_boost"), **{key: yaml.safe_load(rows[key])})["changed"], key


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("roles/*/README.md")]
    broken = []
    for page in pages:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / file if file else page
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor and target.is_file() else []
            anchors = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.relative_to(ROOT)}: {file}#{anchor}")
    assert broken == []
