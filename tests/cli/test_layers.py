"""scripts/check-layers, on small trees whose includes run the right way or the wrong one."""
import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "scripts/check-layers"
TREE = {
    "LAYERS": "# lowest first\nbase\nleft right\ntop top/inner\n",
    "base/text.h": "#include <stdio.h>\n",
    "left/a.h": '#include "base/text.h"\n',
    "left/a.c": '#include "left/a.h"\n#include "left/b.h"\n',
    "left/b.h": "",
    "right/c.h": "",
    "top/main.c": '#include "left/a.h"\n#include "right/c.h"\n',
    "top/inner/d.h": "",
}


def check(root, changes):
    for name, text in {**TREE, **changes}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([CHECK, root], capture_output=True, text=True)


def test_includes_that_run_down_pass(tmp_path):
    done = check(tmp_path, {})
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name, text, fault", [
    ("base/text.c", '#include "left/a.h"', "base/text.c: includes left/a.h"),
    ("base/text.c", "# include <left/a.h>", "base/text.c: includes left/a.h"),
    ("base/text.c", '#include "../left/a.h"', "base/text.c: includes left/a.h"),
    ("right/c.h", '#include "left/a.h"', "right/c.h: includes left/a.h"),
    ("top/e.c", '#include "inner/d.h"', "top/e.c: includes top/inner/d.h"),
    ("left/b.c", '#include "left/a.h"', "include each other in a circle"),
    ("left/b.c", '#include "a.h"', "include each other in a circle"),
    ("new/e.c", "", "new/e.c: its folder is not in LAYERS"),
])
def test_any_other_include_fails(tmp_path, name, text, fault):
    done = check(tmp_path, {name: text + "\n"})
    assert done.returncode == 1
    assert fault in done.stderr
