"""Crawl a generated web of legitimate sites that resemble traps, mirrors and soft 404s.

    python bench/awkward.py --seeds 1 2 3 [--only DatedResults ThumbnailShop] [--keep DIR]

`lost` counts the real pages that are not in the index. The other columns are as in hostile.py.
"""

from awkward_sites import AWKWARD
from hostile import main

if __name__ == "__main__":
    main(AWKWARD, __doc__)
