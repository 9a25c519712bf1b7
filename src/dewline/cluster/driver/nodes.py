"""Lists the cluster's nodes, checks their Dewline version, and runs tasks on a given node."""

from collections.abc import Callable
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayActorError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dewline import __version__

NO_CPU_MESSAGE = "none of them offers a CPU; add one with `ray start --address=…`"


class Node(NamedTuple):
    id: str
    name: str
    cpu_count: int

    @property
    def placement_options(self) -> dict[str, Any]:
        """Ray options that pin a task to this node. They reserve no CPU, so it never queues."""
        strategy = NodeAffinitySchedulingStrategy(self.id, soft=False)
        return {"num_cpus": 0, "scheduling_strategy": strategy}

    def run_task(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Start `function` on this node and return the Ray reference to its result."""
        task: Any = ray.remote(function)
        return task.options(max_retries=0, **self.placement_options).remote(*arguments)

    def request_version(self) -> Any:
        # Ray serializes a nested function by value, so it runs even where Dewline is missing.
        def version() -> str | None:
            try:
                import dewline
            except ImportError:
                return None
            return getattr(dewline, "__version__", None)

        return self.run_task(version)

    def check_version(self, version: str | None) -> str | None:
        """Return an error message if Dewline `version` on this node is not ours, else None."""
        if version == __version__:
            return None
        installed = f"Dewline {version}" if version else "no Dewline where its Ray runs"
        return f"node {self.name} has {installed}, and needs Dewline {__version__}"


def list_worker_nodes() -> list[Node]:
    """Return the live nodes, except those started with `--num-cpus=0`."""
    return [
        Node(node["NodeID"], node["NodeName"], max(int(cores), 1))
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"] and (cores := node["Resources"].get("CPU"))
    ]


def summarize_error(error: BaseException) -> str:
    """Return a one-line message for `error`; Ray's own span several paragraphs."""
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {error.cause}"
    if isinstance(error, RayActorError):
        return "its process has ended, or is out of reach"
    return str(error).strip().partition("\n")[0] or type(error).__name__
