"""The list of incidents, and what each expects."""
import importlib
import pkgutil
from typing import Callable, NamedTuple, Sequence


class Incident(NamedTuple):
    """Words are regular expressions, which are searched for in any letter case."""
    stage: Callable
    cause: str
    vaguer: Sequence = ()     # causes that are true, and say less: they count as unknown
    also: Sequence = ()       # causes that are true besides, as further findings
    evidence: Sequence = ()   # words that the evidence must have
    advice: Sequence = ()     # words that the next step must have
    says: Sequence = ()       # words that either must have
    never: Sequence = ()      # words that no finding may have
    running: Sequence = ()    # words that a running verdict with the cause must have had
    meanwhile: Sequence = ()  # causes that are true only until the later callbacks have come
    delay_ms: int = 0         # the longest that the fault itself delays a callback
    required: bool = False    # its test fails on unknown too
    quick: bool = False       # it runs in CI

    @property
    def name(self):
        return self.stage.__name__

    @property
    def story(self):
        return self.stage.__doc__.splitlines()[0]


_incidents = {}


def incident(cause, **expected):
    def add(stage):
        assert stage.__name__ not in _incidents, f"two incidents are named {stage.__name__}"
        _incidents[stage.__name__] = Incident(stage, cause, **expected)
        return stage
    return add


def load():
    """Every incident in faults/, by name."""
    package = importlib.import_module(".faults", __package__)
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f".{module.name}", package.__name__)
    return _incidents
