import json

import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.errors import Damaged, UnknownVersion
from ansible_collections.gpufleet.nvidia.plugins.module_utils._base.store import Document

LIMIT = Document("limit.json", True, watts=int)


@pytest.fixture(autouse=True)
def state_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_STATE_DIR", str(tmp_path))


@pytest.mark.parametrize("version", [2, 0, "1", None, [1]])
@pytest.mark.parametrize("document", [{"watts": 300}, None])
def test_a_file_of_an_unknown_version_is_neither_overwritten_nor_removed(version, document):
    text = json.dumps({"version": version, "joules": 5})
    LIMIT.path.write_text(text)
    with pytest.raises(UnknownVersion, match="left as it is"):
        LIMIT.save(document)
    assert LIMIT.path.read_text() == text


@pytest.mark.parametrize("text", ["", "{", "[]", '{"watts": 1}', '{"version": 1, "watts": "many"}'])
def test_a_damaged_file_is_reported_and_can_be_replaced(text):
    LIMIT.path.write_text(text)
    with pytest.raises(Damaged, match="is damaged"):
        LIMIT.load()
    assert LIMIT.save({"watts": 300})
    assert LIMIT.load() == {"watts": 300}


def test_an_older_file_goes_through_each_migration_and_is_saved_at_the_newest_version():
    migrations = [lambda old: {"milliwatts": old["watts"] * 1000}, lambda old: {**old, "scope": "gpu"}]
    newest = Document("limit.json", True, migrations, milliwatts=int)
    LIMIT.save({"watts": 300})
    assert newest.load() == {"milliwatts": 300_000, "scope": "gpu"}
    newest.save({"milliwatts": 1, "scope": "gpu"})
    assert json.loads(newest.path.read_text())["version"] == 3
    assert newest.load() == {"milliwatts": 1, "scope": "gpu"}
