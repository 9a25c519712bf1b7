"""The query path: parsing, retrieval, ranking and result building."""
