"""Prints how many closed sets pyfim finds in a sessions file, and its best time in seconds."""

import sys
import time
from pathlib import Path

import fim  # type: ignore[import-not-found]


def main(path: str, min_count: int) -> None:
    sessions = [line.split() for line in Path(path).read_text().splitlines()]
    results: list[tuple[float, int]] = []
    for algorithm in (fim.fpgrowth, fim.eclat):
        started = time.perf_counter()
        counts = algorithm(sessions, target="c", supp=-min_count, report="#")
        results.append((time.perf_counter() - started, int(sum(counts.values()))))
    seconds, sets = min(results)
    print(sets, seconds)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
