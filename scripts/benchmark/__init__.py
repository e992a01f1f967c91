"""The parts of scripts/bench. docs/performance.md describes the method."""
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "tests/tools"
sys.path.insert(0, str(ROOT / "tests/e2e"))
