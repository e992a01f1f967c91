"""Stages an incident or its control, and grades what hooklag says of it."""
import shutil
from typing import NamedTuple

from harness import Rig

from . import verdicts
from .catalogue import Incident
from .grading import Grade, Mark, grade, grade_running
from .scene import Scene

LIMIT_MS = 250  # from here on, hooklag calls a segment slow
STAGINGS_MAX = 3


class Result(NamedTuple):
    grade: Grade
    cause: str
    text: str        # the verdict in full
    disturbed: bool  # a callback was slower, by its sender's own clock, than the fault explains
    running: list    # the cause of each running verdict
    stagings: int = 1


def judge(expected, scene):
    sent = len(scene.took_ms) if scene.all_arrive and scene.took_ms else None
    whole = verdicts.stored(scene.rig, *(trace.database for trace in scene.traces))
    worst, text = grade(expected, whole, sent), whole.text
    told = []
    for trace in scene.traces:
        live = verdicts.final(trace.tracer)
        # Of several hosts, each sees only a part. It must still agree with its own records.
        alone = len(scene.traces) == 1
        own = whole if alone else verdicts.stored(scene.rig, trace.database)
        found = grade(expected, live, sent) if alone else Grade(Mark.RIGHT)
        if live.cause != own.cause:
            found = Grade(Mark.WRONG, f"said {live.cause}, and diagnose {own.cause}")
        if found.mark > worst.mark:
            worst = Grade(found.mark, f"trace: {found.reason}")
            text += f"\nAt the end of the trace:\n{live.text}"
        running = verdicts.running(trace.tracer)
        told += [finding.cause for finding in running]
        text += "".join(f"\nWhile it ran: {finding}" for finding in running)
        found = grade_running(expected, running, [finding.cause for finding in own.findings])
        if found.mark > worst.mark:
            worst = Grade(found.mark, f"running: {found.reason}")
    disturbed = max(scene.took_ms, default=0) >= expected.delay_ms + LIMIT_MS
    return Result(worst, whole.cause, text, disturbed, told)


def stage_once(files, incident, faulty, keep, patient, flags):
    with Rig(files) as rig:
        with Scene(rig, faulty, patient, flags) as scene:
            incident.stage(scene)
        result = judge(incident if faulty else Incident(incident.stage, "healthy"), scene)
        if keep:
            shutil.rmtree(keep, ignore_errors=True)
            keep.mkdir(parents=True)
            (keep / "verdict.txt").write_text(result.text)
            for trace in scene.traces:
                shutil.copy(trace.database, keep)
        return result


def stage(files, incident, faulty, keep=None, patient=True, flags=()):
    """Leaves the records and the verdict in the folder `keep`. Scene explains the rest.

    A busy machine adds delays of its own, which hooklag is right to report. So a staging that the
    sender saw disturbed is repeated, unless it was named rightly all the same.
    """
    for count in range(1, STAGINGS_MAX + 1):
        result = stage_once(files, incident, faulty, keep, patient, flags)
        if result.grade.mark == Mark.RIGHT or not result.disturbed:
            break
    return result._replace(stagings=count)
