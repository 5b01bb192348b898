import re
import subprocess
import sys

from support import ROOT
from support.ansible import environment


def test_the_reference_is_whole_and_its_check_notices_each_kind_of_staleness(tmp_path):
    folder = tmp_path / "reference"

    def generate(*args):
        command = [sys.executable, "-m", "tools.reference.generate", *args, folder]
        return subprocess.run(command, cwd=ROOT, env=environment(tmp_path), capture_output=True, text=True, check=False)

    assert generate().returncode == 0
    pages = {path.name: path.read_text() for path in folder.iterdir()}
    assert "| `library_path` (path) |" in pages["power_limit_module.md"], "fragments are merged in"
    assert "| `container_toolkit_version` | `1.20.0` |" in pages["container_toolkit_role.md"]
    assert "(gpu_facts_module.md)" in pages["pick_gpus_filter.md"]
    assert set(re.findall(r"\]\((\w+\.md)\)", pages["README.md"])) == set(pages) - {"README.md"}
    assert not [name for name, text in pages.items() if name[0] == "_" or re.search(r"(?<![\w`])[CMOV]\(", text)]

    (folder / "ecc_module.md").unlink()
    (folder / "mig_module.md").write_text("edited")
    (folder / "old_module.md").touch()
    check = generate("--check")
    assert check.returncode and ": ecc_module.md, mig_module.md, old_module.md. Run make reference" in check.stderr
    assert not (folder / "ecc_module.md").exists()
