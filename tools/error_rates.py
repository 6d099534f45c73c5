"""How often `best` is wrong with no sigma given, measured through the firmware.

python3 tools/dev.py python tools/error_rates.py [--runs N] [--traces FOLDER] [--only PATTERN]
"""

import argparse
import re
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from joblib import Parallel, delayed

import fewbits
import noises

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import links  # the virtual clock

CONFIDENCE = 0.95


class Trial(NamedTuple):
    """One run. `held` is the share of the arms whose own intervals hold their means."""

    wrong: bool
    undecided: bool
    held: float
    pulls: int
    wire_bytes: int


def verdict_on(case: noises.Case, seed: int) -> fewbits.Verdict:
    sensor = noises.Sensor(case, seed)
    options = {"confidence": CONFIDENCE, "tolerance": case.tolerance * case.scale, "seed": seed}
    if not case.pace:
        with fewbits.emulate(sensor, paced=False) as board:
            return fewbits.best_arm(board, **options)
    with links.World() as world:
        remote = links.Remote(world, links.Paced(world, sensor, case.pace))
        return fewbits.best_arm(fewbits.connect(remote), **options)


def trial(case: noises.Case, seed: int) -> Trial:
    verdict = verdict_on(case, seed)
    decided = verdict.status == "decided"
    held = [
        arm.low is not None
        and arm.low <= case.means[int(arm.name)] * case.scale + case.shift <= arm.high
        for arm in verdict.arms
    ]
    return Trial(
        decided and case.means[int(verdict.best)] < max(case.means) - case.tolerance,
        not decided,
        statistics.fmean(held),
        verdict.pulls,
        verdict.link.bytes_up + verdict.link.bytes_down,
    )


def trials(case: noises.Case, seeds: range) -> list[Trial]:
    return [trial(case, seed) for seed in seeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=100_000)
    parser.add_argument("--traces", type=Path, help="a folder of recordings, as CSV files")
    parser.add_argument("--only", default="", help="the cases whose names match this pattern")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    recorded = noises.recorded(options.traces) if options.traces else ()
    promised = [*noises.clear(), *noises.promised(), *noises.over_a_port(), *recorded]
    seeds = range(options.first_seed, options.first_seed + options.runs)
    broken = []
    print("| Case | Wrong | Undecided | Intervals that hold | Median pulls | Median bytes |")
    print("|---|--:|--:|--:|--:|--:|")
    with Parallel(options.jobs) as parallel:
        for i, case in enumerate([*promised, *noises.beyond()]):
            if not re.search(options.only, case.name):
                continue
            batches = parallel(delayed(trials)(case, seeds[start::8]) for start in range(8))
            columns = list(zip(*(row for rows in batches for row in rows), strict=True))
            shares = [statistics.fmean(column) for column in columns[:3]]
            cells = [f"{share:.1%}" for share in shares]
            cells += [f"{statistics.median(column):,.0f}" for column in columns[3:]]
            print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
            if i < len(promised) and shares[0] > 1 - CONFIDENCE:
                broken.append(case.name)
    if broken:
        sys.exit(f"Too often wrong: {'; '.join(broken)}")


if __name__ == "__main__":
    main()
