"""The latency of distinct searches in one process, on collections of any size.

python bench/search_latency.py COLLECTION [COLLECTION ...]

The queries are those of bench/search_load.py, drawn from each collection's own pages.
"""

import sys

from search_load import sample_queries
from search_scale import QUERIES, measure_latency

import dewline

for data in sys.argv[1:]:
    queries = list(dict.fromkeys(sample_queries(data)))[:QUERIES]
    with dewline.open(data) as collection:
        measure_latency(f"{collection.status().indexed:,} pages", collection.search, queries)
