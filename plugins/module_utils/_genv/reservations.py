"""Who has which GPU, for the audit, summaries and maintenance."""

from __future__ import annotations

import time
from typing import Iterator, TypedDict

from .._base.durations import span
from .._base.errors import GpuFleetError
from . import backup, services, site, state
from .processes import printable, user_name


class Reservation(TypedDict):
    index: int
    user: str
    name: str | None
    environment: str
    age_seconds: int | None


class Overview(TypedDict):
    reservations: list[Reservation]
    problems: list[str]


def listed(now: state.State) -> Iterator[Reservation]:
    for index, attachment in now.attachments():
        environment, since = now.environment(attachment["eid"]), state.moment(attachment["time"])
        if environment:
            name = environment["config"]["name"]
            yield {
                "index": index,
                "user": printable(environment["username"] or user_name(environment["uid"])),
                "name": name and printable(name),
                "environment": printable(environment["eid"]),
                "age_seconds": None if since is None else max(0, int(time.time() - since)),
            }


def holder(one: Reservation) -> str:
    return f"{one['user']} ({one['name']})" if one["name"] else one["user"]


def describe(one: Reservation) -> str:
    return holder(one) + ("" if one["age_seconds"] is None else f", for {span(one['age_seconds'])}")


def overview() -> Overview | None:
    """None on a host without genv."""
    try:
        path = site.tmpdir()
        if not path.exists():
            return None
        return {"reservations": list(listed(backup.read(path))), "problems": services.problems(services.running())}
    except GpuFleetError as error:
        return {"reservations": [], "problems": [f"genv's state cannot be read: {error}"]}


def in_the_way() -> list[str]:
    """A reserved GPU is in use, even while it is idle. A state that cannot be read may hide one."""
    try:
        found = listed(backup.read(site.tmpdir()))
        return [f"GPU {one['index']} reserved in genv by {holder(one)}" for one in found]
    except GpuFleetError as error:
        return [f"genv's reservations, which cannot be read ({error})"]
