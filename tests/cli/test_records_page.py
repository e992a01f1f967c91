"""docs/records.md defines every field, and every word that a field can hold."""
import re
from pathlib import Path

import every_field

PAGE = (Path(__file__).resolve().parents[2] / "docs/records.md").read_text()


def section_of(table):
    if table == "hop":
        return PAGE.split("\n### Hops\n")[1].split("\n#")[0]
    section = PAGE.split(f"\n## `{table}`\n")[1].split("\n## ")[0]
    return section.replace(section_of("hop"), "")


def rows_of(section):
    """{field: its row}, from the first cell of each row. A heading such as `ms.` is a prefix."""
    rows = {}
    for heading, body in re.findall(r"^\| (.*?) \|.*\n\|-.*\n((?:\|.*\n?)+)", section, re.M):
        prefix = heading.strip("`") if heading.endswith(".`") else ""
        for row in body.splitlines() if prefix or heading == "Field" else ():
            rows |= {prefix + name: row for name in re.findall(r"`(.*?)`", row.split("|")[1])}
    return rows


def test_every_field_has_a_row_with_its_words():
    for table, fields in every_field.tables().items():
        rows = rows_of(section_of(table))
        by_name = {".".join(filter(None, [field["group"], field["name"]])): field
                   for field in fields if field["name"] != "host"}
        assert set(rows) == set(by_name), table
        for name, field in by_name.items():
            assert [word for word in field["words"] if f"`{word}`" not in rows[name]] == [], name
