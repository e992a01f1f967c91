"""Zones by name, on a host that has no data for them."""
import os

import pytest
from bills import run
from recordings import hooklag

IN_TITLE = b"Event ID,Sent at (America/New_York)\nevt_1,2026-12-26 05:59:57\n"
IN_COLUMN = (b"Psp Reference,Merchant Reference,Booking Date,TimeZone,Record Type\n"
             b"PSP1,order1,2026-12-26 05:59:57,America/New_York,Authorised\n")


@pytest.fixture
def no_data(tmp_path):
    return os.environ | {"TZDIR": str(tmp_path)}


@pytest.mark.parametrize("command", [["report", "-"], ["trace", "--port", 8080]])
def test_the_flag_says_what_is_missing(no_data, command):
    done = hooklag(*command, "--zone", "Asia/Manila", env=no_data, input="", timeout=20)
    assert done.returncode == 2 and "install tzdata" in done.stderr
    mistyped = hooklag(*command, "--zone", "Asia/Manilla", input="", timeout=20)
    assert mistyped.returncode == 2 and "tzdata" not in mistyped.stderr


@pytest.mark.parametrize("bill", [IN_TITLE, IN_COLUMN], ids=["title", "column"])
def test_a_bill_s_own_zone_is_never_dropped_in_silence(no_data, bill):
    refused = run(bill, env=no_data)
    assert refused.returncode == 2 and "install tzdata" in refused.stderr
    given = run(bill, "--zone", "-05:00", env=no_data)
    assert "'America/New_York' (this host lacks tzdata)" in given.stderr
    assert given.stdout == run(bill).stdout and b"2026-12-26T10:59:57" in given.stdout


def test_a_title_names_a_zone_that_is_newer_than_the_data():
    bill = IN_TITLE.replace(b"New_York", b"Atlantis")
    assert "whose zone is unknown" in run(bill).stderr
    assert "unknown zone 'America/Atlantis';" in run(bill, "--zone", "UTC").stderr
    with_format = IN_TITLE.replace(b"America/New_York", b"y/m/d")
    assert "zone" not in run(with_format, "--zone", "UTC").stderr
