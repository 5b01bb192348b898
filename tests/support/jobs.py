"""Made-up records of jobs."""

from support.history import NOON, entry


def job_record(job, index=0, start=0, seconds=1000, watts=300, **fields):
    """A finished job's, which begins `start` seconds after NOON."""
    usual = {
        "name": "NVIDIA A100",
        "job": str(job),
        "attempt": 0,
        "user": "alice",
        "uid": 1001,
        "account": "physics",
        "state": "ended",
        "started": NOON + start,
        "seconds": seconds,
        "shared": False,
        "joules": watts and watts * seconds,
        "estimated": False,
        "throttled_s": {"power_cap": 0, "sw_thermal": 0},
        "xids": [],
        "limit_w": 400,
    }
    return entry("job", NOON + start + seconds, index, **{**usual, **fields})
