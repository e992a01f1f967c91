"""Runs `reconcile` only for what it reads from a gateway's file, and writes workbooks."""
import io
import json
import subprocess
import zipfile
from pathlib import Path
from tempfile import NamedTemporaryFile
from xml.sax.saxutils import escape

from recordings import HOOKLAG, lines, traced

CASES = Path(__file__).resolve().parents[1] / "cases/bills"
PAID = "2026-12-26T10:59:57"
RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def run(content, *flags, flag="--deliveries", **named):
    """`content` is a path, or what to give on stdin."""
    content = content.encode() if isinstance(content, str) else content
    path, piped = (content, b"") if isinstance(content, Path) else ("-", content)
    with NamedTemporaryFile("w", suffix=".jsonl") as records:
        print(lines(traced(0, 1)), end="", file=records, flush=True)
        done = subprocess.run([HOOKLAG, "reconcile", "--json", flag, path, *flags,
                               records.name], input=piped, capture_output=True, **named)
    done.stderr = done.stderr.decode()
    return done


def read(*arguments, **named):
    """The JSON result, with what was said of the file as `warnings`."""
    done = run(*arguments, **named)
    assert done.returncode in (0, 1), done.stderr
    return {**json.loads(done.stdout), "warnings": done.stderr}


def times(*arguments, **named):
    """Each row's first id, and its time without the zeros that end it."""
    return {event["event_id"]: event["listed_at"] and event["listed_at"][:26].replace(".000000", "")
            for event in read(*arguments, **named)["events"]}


def refused(*arguments, **named):
    done = run(*arguments, **named)
    assert (done.returncode, done.stdout) == (2, b""), done.stderr
    return done.stderr


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def cell(value):
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f"<c><v>{value}</v></c>"


def rows(*table):
    return "".join(f"<row>{''.join(map(cell, row))}</row>" for row in table)


def relations(*targets):
    return "<Relationships>" + "".join(
        f'<Relationship Id="r{number}" Type="{RELATION}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets)) + "</Relationships>"


def workbook_parts(*sheets, strings="", properties="", hidden=()):
    """Each sheet is the XML of its rows."""
    listed = "".join(
        f'<sheet name="s{number}" state="{"hidden" if number in hidden else "visible"}" '
        f'r:id="r{number}"/>' for number in range(len(sheets)))
    return {
        "_rels/.rels": relations(("officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": f'<workbook xmlns:r="{RELATION}"><workbookPr {properties}/>'
                           f"<sheets>{listed}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": relations(
            *(("worksheet", f"worksheets/{number}.xml") for number in range(len(sheets))),
            ("sharedStrings", "strings.xml")),
        "xl/strings.xml": f"<sst>{strings}</sst>",
        **{f"xl/worksheets/{number}.xml": f"<worksheet><sheetData>{sheet}</sheetData></worksheet>"
           for number, sheet in enumerate(sheets)}}


def workbook(*sheets, **named):
    return zipped(workbook_parts(*sheets, **named))
