"""What scripts/incidents runs."""
import argparse
import collections
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from harness import ROOT, Files, cgroup, tracepoints

from . import catalogue, trial
from .grading import Mark

KEPT = ROOT / "build/incidents"


def parse_arguments(incidents):
    parser = argparse.ArgumentParser(
        "sudo scripts/incidents",
        description="Injects faults into real stacks, with a shop's traffic around them, and "
        "counts how many hooklag names rightly. Each is also staged without its fault, as a "
        "control that must be healthy. Records and verdicts are kept in build/incidents/.",
        epilog="Exits 1 if an incident is named wrongly or a control is not healthy, and 2 if one "
        "could not be staged.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="run only these incidents")
    parser.add_argument("--list", action="store_true", help="list them, and run none")
    parser.add_argument("--quick", action="store_true", help="only those that CI runs")
    parser.add_argument("--callbacks-only", action="store_true",
                        help="trace with that flag, as the service does")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count(), 4), metavar="N",
                        help="how many to stage at once (%(default)s)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in incidents]:
        parser.error(f"no incident is named {unknown[0]}; see --list")
    if arguments.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if os.geteuid() != 0 and not arguments.list:
        parser.error("tracing needs root; use sudo")
    return arguments


def stage_both(flags, incident):
    """The results with the fault and without it, or the text of the error that prevented them."""
    try:
        with Files() as files:
            return [trial.stage(files, incident, faulty, KEPT / incident.name / folder, flags=flags)
                    for faulty, folder in [(True, "fault"), (False, "control")]]
    except Exception:
        return traceback.format_exc()


def describe(fault, control):
    notes = [fault.grade.reason or fault.cause]
    notes.append(f"running: {', '.join(fault.running) or 'none'}")
    if control.grade.mark != Mark.RIGHT:
        notes.append(f"CONTROL: {control.grade.reason}")
    if repeats := fault.stagings + control.stagings - 2:
        notes.append(f"{repeats} disturbed staging(s) repeated")
    return "; ".join(notes)


def run(chosen, jobs, width, flags):
    marks, healthy, unstaged = collections.Counter(), 0, 0
    with tracepoints.held(), cgroup.held(), ProcessPoolExecutor(jobs) as pool:
        for incident, results in zip(chosen, pool.map(partial(stage_both, flags), chosen)):
            if isinstance(results, str):
                unstaged += 1
                print(f"{'error':8}{incident.name}\n{results}", flush=True)
                continue
            fault, control = results
            marks[fault.grade.mark] += 1
            healthy += control.grade.mark == Mark.RIGHT
            print(f"{fault.grade.mark.name.lower():8}{incident.name:{width}}"
                  f"{describe(fault, control)}", flush=True)
    staged = len(chosen) - unstaged
    print(f"\n{staged} incidents: {marks[Mark.RIGHT]} named rightly, {marks[Mark.UNKNOWN]} left "
          f"unknown, {marks[Mark.WRONG]} named wrongly\n{healthy} of {staged} controls healthy")
    if unstaged:
        print(f"{unstaged} could not be staged")
        return 2
    return int(marks[Mark.WRONG] > 0 or healthy < staged)


def main():
    incidents = catalogue.load()
    arguments = parse_arguments(incidents)
    chosen = [incidents[name] for name in dict.fromkeys(arguments.names or incidents)
              if incidents[name].quick or not arguments.quick]
    width = 2 + max(map(len, incidents))
    if not arguments.list:
        return run(chosen, arguments.jobs, width, ["--callbacks-only"] * arguments.callbacks_only)
    for incident in chosen:
        print(f"{incident.name:{width}}{incident.cause:20}{incident.story}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BrokenPipeError:  # as under `head`
        os._exit(2)
