"""Loads the scored link graph for searches."""

import numpy as np

from dewline.linkgraph.graph import LinkGraph
from dewline.linkgraph.mapped_arrays import MappedArrays, get_scores_path
from dewline.store.checkpoint import LogPosition
from dewline.store.data_directory import DataDirectory


class LinkGraphReader:
    def __init__(self, data_directory: DataDirectory) -> None:
        self._file = MappedArrays(get_scores_path(data_directory))
        self._graph: LinkGraph | None = None
        self.generation = 0  # incremented each time new scores are loaded

    def get_graph(self, log_end: LogPosition) -> LinkGraph | None:
        """Return the latest graph, or None if it is missing or invalid for `log_end`."""
        if self._file.refresh():
            self.generation += 1
            arrays = {name: np.asarray(view) for name, view in self._file.arrays.items()}
            self._graph = LinkGraph(**arrays) if arrays and len(arrays["ids"]) else None
        metadata = self._file.metadata
        is_valid = metadata and log_end.includes(metadata["collection"], metadata["cursor"])
        return self._graph if is_valid else None
