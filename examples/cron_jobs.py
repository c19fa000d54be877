"""A CronJob of our own: a controller, a defaulter, a validator, and a second version with its converters."""

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

from kubernetes.client import V1Job, V1JobSpec, V1ObjectMeta
from msgspec import field

from volumectl import (
    AdmissionRequest,
    AlreadyExists,
    CustomResource,
    Denied,
    Key,
    Manager,
    Model,
    Permission,
    Result,
    controller_of,
)

RANGES = {
    "minute": range(60),
    "hour": range(24),
    "day": range(1, 32),
    "month": range(1, 13),
    "weekday": range(7),
}
MINUTE = timedelta(minutes=1)


class Common(Model):
    job: V1JobSpec
    """What to run."""
    overlap: Literal["Allow", "Forbid"] | None = None
    """Whether a run may start while the last goes on."""


class SpecV1(Common):
    schedule: str
    """Five fields, as in a crontab, in UTC."""


class Schedule(Model):
    minute: str = "*"
    hour: str = "*"
    day: str = "*"
    month: str = "*"
    weekday: str = "*"


class SpecV2(Common):
    schedule: Schedule
    suspend: bool = False
    """Start no more runs. v1 has no such field, and keeps it in an annotation."""


class Status(Model):
    last_run: datetime | None = None


class CronJobV1(CustomResource, api_version="batch.example.com/v1", kind="CronJob", deprecated="use v2"):
    spec: SpecV1
    status: Status = field(default_factory=Status)


class CronJob(CustomResource, api_version="batch.example.com/v2", storage=True):
    spec: SpecV2
    status: Status = field(default_factory=Status)


def values(part: str, allowed: range) -> set[int]:
    """What `*`, `*/5` or `1,15` stands for, or nothing if it is malformed."""
    if match := re.fullmatch(r"\*(?:/([1-9][0-9]?))?", part):
        return set(allowed[:: int(match[1] or 1)])
    listed = set(map(int, part.split(","))) if re.fullmatch(r"[0-9]{1,2}(,[0-9]{1,2})*", part) else set()
    return listed if listed <= set(allowed) else set()


def times_due(cron: CronJob, now: datetime) -> Iterator[datetime]:
    """The minutes of the past hour that still lack a run, latest first."""
    since = cron.status.last_run or cron.metadata.creation_timestamp or now
    wanted = [values(getattr(cron.spec.schedule, name), allowed) for name, allowed in RANGES.items()]
    for at in (now.replace(second=0, microsecond=0) - back * MINUTE for back in range(60)):
        parts = at.minute, at.hour, at.day, at.month, at.isoweekday() % 7
        if at > since and all(map(set.__contains__, wanted, parts)):
            yield at


def make_manager() -> Manager:
    manager = Manager("cron-jobs")
    crons, jobs = manager.informer(CronJob), manager.informer(V1Job, labels="batch.example.com/run")
    unfinished = jobs.index(
        lambda job: [owner.uid] if (owner := controller_of(job)) and not is_finished(job) else []
    )

    @manager.controller(crons, owns=[jobs], permissions=[Permission(CronJob, "patch", subresource="status")])
    async def run(key: Key) -> Result | None:
        if (cron := crons.lister.get(key)) is None or cron.spec.suspend:
            return None
        due = next(times_due(cron, now := datetime.now(UTC)), None)
        if due and not (cron.spec.overlap == "Forbid" and unfinished.count(cron.metadata.uid)):
            # The name follows from the time, so a crash between these two writes starts nothing twice.
            metadata = V1ObjectMeta(name=f"{key.name}-{due:%y%m%d%H%M}", labels={"batch.example.com/run": ""})
            with contextlib.suppress(AlreadyExists):
                await manager.client.create(V1Job(metadata=metadata, spec=cron.spec.job), owner=cron)
            await manager.client.apply_status(cron, Status(last_run=due))
        return Result(requeue_after=60 - now.second)

    # The server converts a write of any version to the one that a webhook asks for.
    @manager.defaulter(CronJob)
    async def fill(cron: CronJob, request: AdmissionRequest) -> None:
        cron.spec.overlap = cron.spec.overlap or "Allow"
        if cron.spec.job.ttl_seconds_after_finished is None:
            cron.spec.job.ttl_seconds_after_finished = 86400

    @manager.validator(CronJob)
    async def check(cron: CronJob, request: AdmissionRequest) -> None:
        if len(cron.metadata.name) > 52:
            raise Denied("a name has at most 52 characters, as each Job's name adds 11")
        for name, allowed in RANGES.items():
            if not values(part := getattr(cron.spec.schedule, name), allowed):
                raise Denied(
                    f"the {name} {part!r} is not *, */N, or a list from {allowed[0]} to {allowed[-1]}"
                )

    @manager.converter(CronJobV1, CronJob)
    def upgrade(old: CronJobV1) -> CronJob:
        # It must not fail, so it passes a malformed schedule on, for the validator to refuse.
        parts = [*old.spec.schedule.split(maxsplit=4), *[""] * 5]
        schedule = Schedule(**dict(zip(RANGES, parts, strict=False)))
        return CronJob(
            spec=SpecV2(job=old.spec.job, overlap=old.spec.overlap, schedule=schedule), status=old.status
        )

    @manager.converter(CronJob, CronJobV1)
    def downgrade(new: CronJob) -> CronJobV1:
        schedule = " ".join(getattr(new.spec.schedule, name) for name in RANGES)
        return CronJobV1(
            spec=SpecV1(job=new.spec.job, overlap=new.spec.overlap, schedule=schedule), status=new.status
        )

    return manager


def is_finished(job: V1Job) -> bool:
    conditions = (job.status and job.status.conditions) or []
    return any(each.type in ("Complete", "Failed") and each.status == "True" for each in conditions)


if __name__ == "__main__":
    make_manager().main()
