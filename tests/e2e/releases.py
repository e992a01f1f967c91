"""Checks that the tests of `make static` and `make dist` share."""
import os
import re

from harness import ROOT


def run_make(rig, *arguments, folder=ROOT, prefix=(), **named):
    return rig.run(*prefix, "make", "-s", "-C", folder, *arguments, timeout=3600,
                   env=os.environ | {"MAKEFLAGS": ""}, **named)


def assert_standalone(rig, program, machine):
    assert program.stat().st_size < 12_000_000
    elf = rig.run("readelf", "--wide", "--file-header", "--segments", "--sections", "--dynamic",
                  program).stdout
    assert re.search(f"Machine: .*{machine}", elf)
    assert not re.search(r"INTERP|NEEDED|TEXTREL|\.symtab| RWE ", elf)
    assert re.search(r"FLAGS_1.* NOW PIE", elf) and "GNU_RELRO" in elf and "GNU_STACK" in elf


def listed_libraries(notices):
    """Each library's version, from the list at the top. Each must also have a section."""
    listed = dict(re.findall(r"^  (\S+) +(\S+)$", notices.split("\n\n")[1], re.M))
    assert all(f"\n{name} {version}\n===" in notices for name, version in listed.items())
    return listed
