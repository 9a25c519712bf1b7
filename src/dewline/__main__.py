"""The `dewline` entry point. It minimises start-up time, which dominates short commands."""

import gc
import os
import sys


def main() -> None:
    gc.set_threshold(100_000)  # a search's imports create 80,000 objects and no cyclic garbage
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # NumPy would start idle threads that busy-wait
    if sys.argv[1:2] == ["crawl"] and {"-h", "--help", "--ray"}.isdisjoint(sys.argv):
        from dewline.spider.launcher import prespawn_spiders

        prespawn_spiders()
    from dewline import cli

    try:
        cli.main()
    finally:
        gc.freeze()  # skip the garbage collection at interpreter exit


if __name__ == "__main__":
    main()
