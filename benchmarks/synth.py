"""Times `hpcctl synth` and `validate` against the stock bindings. Exits 1 if a target is missed."""

import compileall
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure

ROOT = Path(__file__).parents[1]
ROUNDS = 7
TIMES_FASTER = {"hpcctl synth": 6, "hpcctl validate": 25}
MOST_MIB = 250


def from_scratch(command: list[str], folder: Path) -> tuple[float, float]:
    shutil.rmtree(folder / "cdktf.out", ignore_errors=True)
    return measure(command, folder)


def main() -> int:
    for package in ("hpcctl", "stacks", "constructs_lib"):  # pip has compiled the dependencies.
        compileall.compile_dir(ROOT / package, quiet=1)
    hpcctl = str(Path(sys.executable).with_name("hpcctl"))
    baseline = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "benchmarks" / "demo.py"
    commands = {
        "demo.py stock": [sys.executable, str(baseline), "stock", "cdktf.out"],
        "hpcctl synth": [hpcctl, "synth"],
        "hpcctl validate": [hpcctl, "validate"],
    }
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(ROOT / "examples" / "lab.yaml", Path(name) / "hpc.yaml")
        # They take turns, so that a noisy machine slows all alike. The first round only warms up.
        rounds = [
            {label: from_scratch(command, Path(name)) for label, command in commands.items()}
            for _ in range(ROUNDS + 1)
        ][1:]
    seconds = {label: statistics.median(r[label][0] for r in rounds) for label in commands}
    missed = False
    for label in commands:
        ratio, mib = seconds["demo.py stock"] / seconds[label], max(r[label][1] for r in rounds)
        print(f"{label:<17}{seconds[label]:6.2f} s {mib:6.0f} MiB {ratio:6.1f} x")
        missed |= label in TIMES_FASTER and (ratio < TIMES_FASTER[label] or mib > MOST_MIB)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
