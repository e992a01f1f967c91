"""A verdict in one form, whether `trace` printed it or `diagnose --json` did."""
import json
import re
from typing import NamedTuple

PRINTED_FINDING = re.compile(
    r"^\d+\. (\w+).*?(\w+)\s+confidence\)\s+Evidence:(.*?)(?:^ +When:.*?)?"
    r"(^ +Where:.*?)?^ +Next:(.*?)(?:\n\n|\Z)", re.MULTILINE | re.DOTALL)
RUNNING_FINDING = re.compile(r"^hooklag: live \S+ verdict (\w+).*?\((\w+) confidence\).*\n"
                             r"((?:hooklag: live +(?:peer|evidence|next) .*\n)*)", re.MULTILINE)


class Finding(NamedTuple):
    cause: str
    confidence: str
    evidence: str
    next: str


class Verdict(NamedTuple):
    findings: list
    callbacks: int
    text: str

    @property
    def cause(self):
        return self.findings[0].cause


def running(tracer):
    """Each running verdict so far. Its peer is the start of its evidence."""
    def said(label, lines):
        return " ".join(re.findall(rf"live +(?:{label}) +(.*)", lines))

    return [Finding(cause, confidence, said("peer|evidence", lines), said("next", lines))
            for cause, confidence, lines in RUNNING_FINDING.findall(tracer.stderr)]


def printed(text):
    """An instance_slow is printed inside its cause's finding, and has that one's figures too."""
    for found in PRINTED_FINDING.findall(text):
        cause, confidence, evidence, places, advice = (" ".join(part.split()) for part in found)
        for place in places.split("Where: ")[1:]:
            named = re.search(r"\((instance_slow) .*? (\w+) confidence\)", place)
            yield Finding(named[1], named[2], f"{evidence} {place}", place)
        yield Finding(cause, confidence, evidence, advice)


def final(tracer):
    text = tracer.stderr[tracer.stderr.index("Verdict: "):]
    findings = list(printed(text))
    assert findings and findings[0].cause == tracer.summary["verdict"], text
    return Verdict(findings, tracer.summary["callbacks"], text)


def stored(rig, *databases):
    done = rig.hooklag("diagnose", "--json", *databases)
    assert done.returncode in (0, 1), done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (result["verdict"] != "healthy"), done
    findings = [Finding(*(each[name] for name in Finding._fields)) for each in result["findings"]]
    return Verdict(findings, result["callbacks"], rig.hooklag("diagnose", *databases).stdout)
