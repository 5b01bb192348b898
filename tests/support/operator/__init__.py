"""A real Kubernetes API server, a stand-in chart, and the parts of a cluster that the tests play."""

from pathlib import Path

from support import CACHE, require

FAULTS = Path(__file__).parent / "faults"


def program(name, prefix="kubernetes"):
    path = CACHE / prefix / "bin" / name
    require(path.exists(), f"{path} (make setup)")
    return str(path)
