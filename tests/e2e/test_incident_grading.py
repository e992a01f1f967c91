"""The catalogue's judge can fail: each way of being wrong, or merely unknown, is told apart."""
import pytest

from incidents.catalogue import Incident
from incidents.grading import Mark, grade, grade_running
from incidents.verdicts import Finding, Verdict

SLOW_DATABASE = Incident(None, "handler_downstream", vaguer=["handler_slow"], also=["app_queue"],
                         evidence=["5432"], advice=["database"], never=["restart"])


def finding(cause="handler_downstream", confidence="high", evidence="It waited on port 5432.",
            advice="Look at the Database."):
    return Finding(cause, confidence, evidence, advice)


@pytest.mark.parametrize("mark, findings", [
    (Mark.RIGHT, [finding()]),
    (Mark.RIGHT, [finding(), finding("app_queue")]),
    (Mark.UNKNOWN, [finding("app_queue"), finding()]),
    (Mark.UNKNOWN, [finding("handler_slow", evidence="")]),
    (Mark.UNKNOWN, [finding("cannot_see")]),
    (Mark.UNKNOWN, [finding("tls_slow", "low", "It may be a scanner.")]),
    (Mark.WRONG, [finding("tls_slow", "medium", "It may be a scanner.")]),
    (Mark.WRONG, [finding("healthy", "low")]),
    (Mark.WRONG, [finding(), finding("duplicates")]),
    (Mark.WRONG, [finding(evidence="It waited on port 6379.")]),
    (Mark.WRONG, [finding(advice="Add workers.")]),
    (Mark.WRONG, [finding("handler_slow", advice="Restart it.")]),
])
def test_findings(mark, findings):
    assert grade(SLOW_DATABASE, Verdict(findings, 8, ""), sent=8).mark == mark


def test_other_requests_that_are_judged_as_callbacks():
    assert grade(SLOW_DATABASE, Verdict([finding()], 80, ""), sent=8) == (
        Mark.WRONG, "judged 80 callbacks, of 8 sent")


@pytest.mark.parametrize("mark, incident, findings", [
    (Mark.RIGHT, SLOW_DATABASE, []),
    (Mark.RIGHT, SLOW_DATABASE, [finding("handler_slow"), finding("app_queue"), finding()]),
    (Mark.WRONG, SLOW_DATABASE, [finding("tls_slow", "low", "It may be a scanner."), finding()]),
    (Mark.WRONG, SLOW_DATABASE, [finding(), finding("healthy")]),
    (Mark.WRONG, SLOW_DATABASE, [finding(advice="Restart it.")]),
    (Mark.WRONG, SLOW_DATABASE, [finding("overdue")]),
    (Mark.RIGHT, SLOW_DATABASE._replace(delay_ms=2000), [finding("overdue")]),
    (Mark.RIGHT, SLOW_DATABASE._replace(running=["5432"]), [finding()]),
    (Mark.WRONG, SLOW_DATABASE._replace(running=["5432"]), [finding("handler_slow")]),
    (Mark.WRONG, Incident(None, "healthy"), [finding()]),
])
def test_running_verdicts(mark, incident, findings):
    assert grade_running(incident, findings, ["handler_downstream"]).mark == mark
