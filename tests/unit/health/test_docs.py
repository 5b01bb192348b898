import re

import yaml

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.options import CHECKS, Options
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.xid_table import HARMLESS, MEANINGS, UNKNOWN
from ansible_collections.gpufleet.nvidia.plugins.modules.gpu_health_info import DOCUMENTATION
from support import ROOT

GUIDE = (ROOT / "docs/health.md").read_text()


def test_the_module_documents_every_option_default_and_check():
    described = {name: str(option["description"]) for name, option in yaml.safe_load(DOCUMENTATION)["options"].items()}
    assert set(described) == set(Options._fields)
    for name, default in Options._field_defaults.items():
        assert not isinstance(default, int) or f"By default V({default})" in described[name]
    assert tuple(re.findall(r"V\((\w+)\)", described["skip_checks"])) == CHECKS[1:]


def test_the_guide_lists_each_xid_as_it_is_judged():
    rows = re.findall(r"^\| ([0-9, ]+) \| (none|\w+, \w+)", GUIDE, re.MULTILINE)
    listed = {int(code): verdict for codes, verdict in rows for code in codes.split(",")}
    judged = {code: f"{one.severity}, {one.remedy}" for code, one in MEANINGS.items() if one[:2] != UNKNOWN[:2]}
    assert listed == {**judged, **dict.fromkeys(HARMLESS, "none")}
