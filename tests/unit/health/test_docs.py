import re

import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.options import OPTIONS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.registry import CHECKS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xid.table import MEANINGS, UNKNOWN
from ansible_collections.gpufleet.nvidia.plugins.modules.gpu_health_info import DOCUMENTATION
from support import ROOT

GUIDE = (ROOT / "docs/health.md").read_text()


def test_the_module_documents_every_option_default_and_check():
    described = {name: str(option["description"]) for name, option in yaml.safe_load(DOCUMENTATION)["options"].items()}
    assert set(described) == set(OPTIONS)
    for name, option in OPTIONS.items():
        assert not isinstance(option.default, int) or f"By default V({option.default})" in described[name]
    assert set(re.findall(r"V\((\w+)\)", described["skip_checks"])) == set(CHECKS) - {"driver"}


def test_the_guide_has_a_row_for_every_check():
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", GUIDE, re.MULTILINE))
    assert [name for name in CHECKS if f"`{name}`" not in first_cells] == []


def test_the_guide_lists_each_xid_as_it_is_judged():
    rows = re.findall(r"^\| ([0-9, ]+) \| (\w+, \w+)", GUIDE, re.MULTILINE)
    listed = {int(code): verdict for codes, verdict in rows for code in codes.split(",")}
    assert listed == {code: f"{one.severity}, {one.remedy}" for code, one in MEANINGS.items() if one[:2] != UNKNOWN[:2]}
