"""The catalogue of injected faults. incidents/__init__.py says how to add one."""
import sqlite3

import pytest

from incidents import catalogue, trial
from incidents.grading import Mark

each_incident = pytest.mark.parametrize("incident", [
    pytest.param(incident, id=name, marks=() if incident.quick else pytest.mark.long)
    for name, incident in catalogue.load().items()])


@each_incident
def test_the_fault_is_named(files, incident):
    result = trial.stage(files, incident, faulty=True, patient=not incident.quick)
    allowed = Mark.RIGHT if incident.required else Mark.UNKNOWN
    assert result.grade.mark <= allowed, f"{result.grade.reason}\n{result.text}"


@each_incident
def test_the_control_is_healthy(files, incident):
    result = trial.stage(files, incident, faulty=False, patient=not incident.quick)
    assert result.grade.mark == Mark.RIGHT, f"{result.grade.reason}\n{result.text}"


def test_a_browser_whose_pages_are_left_out_is_not_taken_for_a_provider(files):
    result = trial.stage(files, catalogue.load()["browsers_connect_ahead_of_need"], faulty=True,
                         patient=False, flags=["--callbacks-only"])
    assert result.grade.mark == Mark.RIGHT, f"{result.grade.reason}\n{result.text}"


def test_a_page_that_is_left_out_is_still_named_as_holding_the_workers(files, tmp_path):
    incident = catalogue.load()["exports_hold_php_workers"]
    result = trial.stage(files, incident, faulty=True, keep=tmp_path, patient=False,
                         flags=["--callbacks-only"])
    assert result.grade.mark == Mark.RIGHT, f"{result.grade.reason}\n{result.text}"
    rows = sqlite3.connect(tmp_path / "trace0.db").execute("select path, held_by from callbacks")
    paths, holders = map(set, zip(*rows))
    assert "/admin/export" in holders - paths
