"""Whether a verdict names an incident rightly, leaves it unknown, or names it wrongly."""
import enum
import re
from typing import NamedTuple

DOUBT = r"\b(unknown|not known|cannot (tell|be told)|(may|could) (be|have)|looks the same)\b"
OVERDUE_MS = 2000


class Mark(enum.IntEnum):
    RIGHT = 0
    UNKNOWN = 1
    WRONG = 2


class Grade(NamedTuple):
    """Of several, max() gives the worst."""
    mark: Mark
    reason: str = ""


def worst_of(grades):
    return Grade(max(grades).mark, "; ".join(each.reason for each in grades if each.reason))


def has(words, text):
    return re.search(words, text, re.IGNORECASE)


def is_doubted(finding):
    return finding.confidence == "low" and has(DOUBT, f"{finding.evidence} {finding.next}")


def grade_cause(incident, finding, is_first):
    if finding.cause == incident.cause or (finding.cause in incident.also and not is_first):
        return Grade(Mark.RIGHT)
    said = f"{'said' if is_first else 'also said'} {finding.cause}"
    if finding.cause in (*incident.vaguer, *incident.also, "cannot_see"):
        return Grade(Mark.UNKNOWN, said)
    if is_doubted(finding):
        return Grade(Mark.UNKNOWN, f"{said}, with a doubt")
    return Grade(Mark.WRONG, said)


def grade_forbidden_words(incident, findings):
    for finding in findings:
        for words in incident.never:
            if found := has(words, f"{finding.evidence} {finding.next}"):
                yield Grade(Mark.WRONG, f"{finding.cause} says '{found[0]}'")


def grade_words(incident, findings):
    """Yields a grade for each fault in the wording."""
    yield from grade_forbidden_words(incident, findings)
    first = findings[0]
    if first.cause == incident.cause:
        for part, text, needed in [("evidence", first.evidence, incident.evidence),
                                   ("advice", first.next, incident.advice),
                                   ("text", f"{first.evidence} {first.next}", incident.says)]:
            yield from (Grade(Mark.WRONG, f"its {part} lacks '{words}'")
                        for words in needed if not has(words, text))


def grade(incident, verdict, sent=None):
    """`sent` is how many callbacks the verdict should be about, where that is known."""
    grades = [grade_cause(incident, finding, index == 0)
              for index, finding in enumerate(verdict.findings)]
    grades += grade_words(incident, verdict.findings)
    if sent not in (None, verdict.callbacks) and verdict.cause != "cannot_see":
        grades.append(Grade(Mark.WRONG, f"judged {verdict.callbacks} callbacks, of {sent} sent"))
    return worst_of(grades)


def grade_running(incident, findings, final_causes):
    """Each running verdict must be true. It may be vague, since it has only a part of the records.

    `final_causes` are those that the host's own records showed in the end. They excuse nothing
    where all is healthy.
    """
    true_causes = {incident.cause, *incident.also, *incident.vaguer, *incident.meanwhile}
    if incident.cause != "healthy":
        true_causes.update(final_causes)
    if incident.delay_ms >= OVERDUE_MS:
        true_causes.add("overdue")
    grades = [Grade(Mark.RIGHT), *grade_forbidden_words(incident, findings)]
    grades += [Grade(Mark.WRONG, f"said {finding.cause}")
               for finding in findings if finding.cause not in true_causes]
    grades += [Grade(Mark.WRONG, f"never said {incident.cause} with '{words}'")
               for words in incident.running
               if not any(finding.cause == incident.cause and has(words, finding.evidence)
                          for finding in findings)]
    return worst_of(grades)
