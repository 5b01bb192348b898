"""The playbooks that the action `_rollout` follows."""

from __future__ import annotations

from .configure import Configure
from .diagnose import Diagnose
from .draft_policy import DraftPolicy
from .health import Health
from .job_stats import JobStats
from .maintain import Maintain
from .power_budget import PowerBudget
from .power_cap import PowerCap
from .repair import Repair
from .run import Run
from .site import Remove, Site, Slurm

PLAYBOOKS: dict[str, type[Run]] = {
    playbook.name: playbook
    for playbook in (
        Configure,
        Diagnose,
        DraftPolicy,
        Health,
        JobStats,
        Maintain,
        PowerBudget,
        PowerCap,
        Remove,
        Repair,
        Site,
        Slurm,
    )
}
