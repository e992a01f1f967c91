"""Prints what was measured, and holds it against the targets."""
from statistics import median

Figures = dict[str, float]
Rounds = dict[str, list[Figures]]  # by mode

missed: list[str] = []


def shown(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    return f"{shown(median(values))} ({shown(min(values))} to {shown(max(values))})"


def tell(what: str, values: list[float]) -> None:
    print(f"  {what}: {spread(values)}", flush=True)


def tell_rounds(rounds: Rounds) -> None:
    for mode, results in rounds.items():
        print(f"  {mode:10}", "   ".join(
            f"{name} {spread([each[name] for each in results])}" for name in results[0]))


def judge(what: str, values: list[float], least: float = float("-inf"),
          most: float = float("inf")) -> None:
    met = least <= median(values) <= most
    bound = f"at least {least:.3g}" if most == float("inf") else f"at most {most:.3g}"
    if not met:
        missed.append(what)
    print(f"  {what}: {spread(values)}; target {bound}: {'met' if met else 'MISSED'}", flush=True)


def ratios(rounds: Rounds, mode: str, name: str, base: str = "untraced") -> list[float]:
    return [one[name] / other[name] for one, other in zip(rounds[mode], rounds[base])]


def added(rounds: Rounds, mode: str, name: str, base: str = "untraced") -> list[float]:
    return [one[name] - other[name] for one, other in zip(rounds[mode], rounds[base])]
