"""What the tests and benchmarks share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"


def require(present, what):
    """Leaves a test out, and says so, where a component is missing. In CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared_data(*parts):
    """A path in the outside test data, which lies beside the checkout."""
    path = ROOT.parent.joinpath("shared", "data", *parts)
    what = f"the outside test data ../shared/data/{'/'.join(parts)}"
    if not path.exists() and os.environ.get("WITHOUT_OUTSIDE_DATA"):
        pytest.skip(f"needs {what}")
    require(path.exists(), what)
    return path
