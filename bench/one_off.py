"""The duration of one-off commands, start-up included: alternating runs, and the median of each.

python bench/one_off.py DEWLINE COLLECTION [DEWLINE COLLECTION ...] [--runs 15]

Each executable gets its own collection, since releases may store different formats.
"""

import argparse
import statistics
import subprocess
import time
from itertools import batched

COMMANDS = [["status"], ["search", "write ahead log"], ["search", "timezone"]]


def measure_milliseconds(command):
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="+", metavar="DEWLINE COLLECTION")
    parser.add_argument("--runs", type=int, default=15)
    args = parser.parse_args()
    for arguments in COMMANDS:
        commands = [
            [executable, *arguments, "--data", collection]
            for executable, collection in batched(args.pairs, 2, strict=True)
        ]
        runs = [list(map(measure_milliseconds, commands)) for _ in range(args.runs)]
        medians = map(statistics.median, zip(*runs, strict=True))
        print(f"{' '.join(arguments):24}", *(f"{median:6.0f} ms" for median in medians))


if __name__ == "__main__":
    main()
