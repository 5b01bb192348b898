import pytest

from ansible_collections.gpufleet.nvidia.plugins.module_utils._toolkit.files import masked


@pytest.mark.parametrize("line", ['password = "S3CRET"', '"splunk-token": "S3CRET",', '"http://u:S3CRET@proxy"'])
def test_a_diff_shows_no_secret_of_toml_or_json(line):
    assert "S3CRET" not in masked(line)
    assert "***" in masked(line)
