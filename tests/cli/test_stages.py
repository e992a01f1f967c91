"""The last line of scripts/test, which CI reads, and its exit status."""
import subprocess
from pathlib import Path

import pytest

STAGES = Path(__file__).resolve().parents[2] / "scripts/stages.sh"
RUN, OK = r"[ RUN      ] a\n", r"[       OK ] a\n"


@pytest.mark.parametrize("stages, passed, failed", [
    ("stage step install true; stage step build echo '7 passed in 1s'", 0, 0),
    ("stage step build false; stage check lint true", 1, 1),
    ("stage step build false || finish; stage check lint true", 0, 1),
    ("stage check lint false", 0, 1),
    ("stage tests pytest echo '3 passed, 9 deselected in 1.50s'", 3, 0),
    ("stage tests pytest echo '1 failed, 3 passed, 2 skipped, 1 error in 1.50s'", 3, 4),
    (r"stage tests vm printf '2 passed in 1s\n3 passed in 61.20s (0:01:01)\n'", 5, 0),
    ("stage tests vm bash -c 'echo 2 passed in 1s; exit 2'", 2, 1),
    (f"stage tests unit printf '{RUN}{OK}{RUN}{OK}{RUN}'", 2, 1),
    ("stage tests unit true", 0, 1),
    ("stage check one bash -c 'sleep 0.1; false' & stage check two true &", 1, 1),
])
def test_only_tests_and_checks_pass_and_every_failure_counts(tmp_path, stages, passed, failed):
    script = f'set -uo pipefail; LOGS=$1; . "$0"\n{stages}\nfinish'
    done = subprocess.run(["bash", "-c", script, STAGES, tmp_path], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == f"{passed} passed, {failed} failed"
    assert (done.returncode, done.stderr) == (1 if failed else 0, "")
