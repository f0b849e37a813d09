"""Times `synth` and `validate`, against the stock bindings and on a large site.

Exits 1 if a target is missed.
"""

import compileall
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.large_site import BASE, write_large_site
from benchmarks.measure import measure

ROOT = Path(__file__).parents[1]
ROUNDS = 7
# For each: what it is held against, the most of that one's time it may take, and its most MiB.
TARGETS = {
    "synth": ("stock", 1 / 6, 250),
    "validate": ("stock", 1 / 25, 250),
    "synth, large": ("synth", 3, 400),
    "validate, large": ("validate", 3, 400),
}


def from_scratch(command: list[str], folder: Path) -> tuple[float, float]:
    shutil.rmtree(folder / "cdktf.out", ignore_errors=True)
    return measure(command, folder)


def main() -> int:
    for package in ("hpcctl", "stacks", "constructs_lib"):  # pip has compiled the dependencies.
        compileall.compile_dir(ROOT / package, quiet=1)
    hpcctl = str(Path(sys.executable).with_name("hpcctl"))
    baseline = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "benchmarks" / "demo.py"
    commands = {"stock": [sys.executable, str(baseline), "stock", "cdktf.out"]}
    for verb in ("synth", "validate"):
        commands |= {verb: [hpcctl, verb], f"{verb}, large": [hpcctl, verb, "-f", "large.yaml"]}
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(BASE, Path(name) / "hpc.yaml")
        write_large_site(Path(name) / "large.yaml")
        # They take turns, so that a noisy machine slows all alike. The first round only warms up.
        rounds = [
            {label: from_scratch(command, Path(name)) for label, command in commands.items()}
            for _ in range(ROUNDS + 1)
        ][1:]
    seconds = {label: statistics.median(r[label][0] for r in rounds) for label in commands}
    missed = False
    for label in commands:
        other, most_share, most_mib = TARGETS.get(label, (label, 1, sys.maxsize))
        share, mib = seconds[label] / seconds[other], max(r[label][1] for r in rounds)
        words = f"{1 / share:5.1f} x faster than" if share < 1 else f"{share:5.1f} x as long as"
        print(f"{label:<17}{seconds[label]:6.2f} s {mib:5.0f} MiB {words} {other}")
        missed |= share > most_share or mib > most_mib
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
