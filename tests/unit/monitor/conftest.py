import time

import pytest


@pytest.fixture(autouse=True)
def berlin(tmp_path):
    """A zone with summer time, so that a mix-up of local time and UTC shows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        patch.setenv("GPUFLEET_STATE_DIR", str(tmp_path / "state"))
        patch.setenv("GPUFLEET_RUN_DIR", str(tmp_path / "run"))
        time.tzset()
        yield
    time.tzset()
