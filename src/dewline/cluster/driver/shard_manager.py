"""Places a collection's shard actors on nodes and forwards calls to them."""

import socket
import threading
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

from dewline.cluster.driver.nodes import NO_CPU_MESSAGE, Node, list_worker_nodes, summarize_error
from dewline.cluster.driver.shard_actor import (
    WRITER_CONCURRENCY_GROUP,
    ShardActor,
    delete_shards,
    scan_shard_cursors,
)
from dewline.cluster.layout import Layout
from dewline.cluster.shard_protocol import (
    DRIVER_CODEC,
    CallShards,
    DeleteShards,
    DriverRequest,
    GetClusterId,
    ShardReplies,
    StartShards,
)
from dewline.errors import ClusterError, DewlineError
from dewline.ipc.channel import encode_frame, receive_frame
from dewline.ipc.protocol import encode_error, encode_result

_shard_actor_class: Any = ray.remote(concurrency_groups={WRITER_CONCURRENCY_GROUP: 1})(ShardActor)  # type: ignore[call-overload]
_actor_handles: dict[tuple[Layout, int], Any] = {}
_timed_out_calls: dict[tuple[Layout, int], Any] = {}  # calls that timed out and are still pending


def serve(parent: socket.socket) -> None:
    """Serve each socket that `parent` passes in a thread of its own."""
    while descriptors := socket.recv_fds(parent, 1, 1)[1]:
        threading.Thread(
            target=_serve_connection, args=[socket.socket(fileno=descriptors[0])], daemon=True
        ).start()


def _serve_connection(connection: socket.socket) -> None:
    with connection, suppress(ConnectionError):
        while message := receive_frame(connection):
            try:
                response = encode_result(_execute_request(DRIVER_CODEC.decode_request(message)))
            except DewlineError as error:
                response = encode_error(error)
            connection.sendall(encode_frame(response))


def _execute_request(request: DriverRequest[Any]) -> object:
    manager = ShardManager(request.layout, request.timeout)
    try:
        match request:
            case CallShards():
                return manager.call_shards(request.messages, is_write=request.is_write)
            case GetClusterId():
                return ray.get_runtime_context().get_session_name()
            case StartShards():
                manager.start_shards(request.shard_numbers, request.target_cursor)
            case DeleteShards():
                manager.delete_shards()
    except RayError as error:
        address = request.layout.address
        raise ClusterError(
            f"The Ray cluster at {address} failed: {summarize_error(error)}"
        ) from None
    return None


class ShardManager:
    def __init__(self, layout: Layout, timeout: float) -> None:
        self._layout, self._timeout = layout, timeout

    def call_shards(self, messages: dict[int, bytes], *, is_write: bool) -> ShardReplies:
        """Send `messages` concurrently, skipping shards whose last call is still timed out."""
        calls, error_messages = {}, {}
        for shard_number, message in messages.items():
            if self._has_timed_out_call(shard_number):
                error_messages[shard_number] = "it does not answer"
            elif actor := self._get_actor(shard_number):
                method = actor.execute_write if is_write else actor.execute_query
                calls[shard_number] = method.remote(message)
            else:
                error_messages[shard_number] = "it is not running"
        responses, errors = _gather_results(calls, self._timeout)
        for shard_number, error in errors.items():
            _actor_handles.pop((self._layout, shard_number), None)
            if isinstance(error, TimeoutError):
                _timed_out_calls[self._layout, shard_number] = calls[shard_number]
            error_messages[shard_number] = summarize_error(error)
        return ShardReplies(responses, error_messages)

    def start_shards(self, shard_numbers: list[int], target_cursor: int) -> None:
        """Start each missing shard on the node that has its files, or else the least loaded."""
        layout = self._layout
        missing = [number for number in shard_numbers if not self._resolve_actor(number)]
        if not missing:
            return
        self._kill_actors(
            except_names={layout.get_shard_name(number) for number in range(layout.shards)}
        )
        shard_cursors = self._run_on_all_nodes(scan_shard_cursors)
        load = Counter({node: len(cursors) for node, cursors in shard_cursors.items()})
        for shard_number in missing:
            node = max(
                shard_cursors,
                key=lambda n: (shard_cursors[n].get(shard_number, -1), -load[n] / n.cpu_count),
            )
            load[node] += shard_number not in shard_cursors[node]
            _timed_out_calls.pop((layout, shard_number), None)
            _actor_handles[layout, shard_number] = _shard_actor_class.options(
                name=layout.get_shard_name(shard_number),
                namespace=layout.namespace,
                lifetime="detached",
                max_restarts=-1,
                **node.placement_options,
            ).remote(layout, shard_number, target_cursor)

    def delete_shards(self) -> None:
        self._kill_actors(except_names=set())
        self._run_on_all_nodes(delete_shards)

    def _run_on_all_nodes(self, function: Any) -> dict[Node, Any]:
        """Run `function` on each compatible node and return the results of those that respond."""
        nodes, timeout = list_worker_nodes(), self._timeout / 2
        versions, errors = _gather_results(
            {node: node.request_version() for node in nodes}, timeout
        )
        version_errors = {
            node: reason
            for node, version in versions.items()
            if (reason := node.check_version(version))
        }
        tasks = {
            node: node.run_task(function, self._layout)
            for node in versions
            if node not in version_errors
        }
        results, more_errors = _gather_results(tasks, timeout)
        if not results:
            failures = (
                f"node {n.name}: {summarize_error(e)}" for n, e in (errors | more_errors).items()
            )
            reason = "; ".join([*version_errors.values(), *failures]) or NO_CPU_MESSAGE
            raise ClusterError(f"No node of the cluster can hold shards: {reason}.")
        return results

    def _kill_actors(self, *, except_names: set[str]) -> None:
        namespace = self._layout.namespace
        named: Any = ray.util.list_named_actors(all_namespaces=True)
        names = {actor["name"] for actor in named if actor["namespace"] == namespace}
        for name in names - except_names:
            with suppress(ValueError):  # the actor has just exited
                ray.kill(ray.get_actor(name, namespace))

    def _has_timed_out_call(self, shard_number: int) -> bool:
        call = _timed_out_calls.get((self._layout, shard_number))
        if call is not None and not ray.wait([call], timeout=0, fetch_local=False)[0]:
            return True
        _timed_out_calls.pop((self._layout, shard_number), None)
        return False

    def _get_actor(self, shard_number: int) -> Any:
        return _actor_handles.get((self._layout, shard_number)) or self._resolve_actor(shard_number)

    def _resolve_actor(self, shard_number: int) -> Any:
        try:
            actor = ray.get_actor(self._layout.get_shard_name(shard_number), self._layout.namespace)
        except ValueError:
            return None
        _actor_handles[self._layout, shard_number] = actor
        return actor


def _gather_results[Key: Hashable](
    calls: dict[Key, Any], timeout: float
) -> tuple[dict[Key, Any], dict[Key, Exception]]:
    """Wait up to `timeout` seconds and return the results and the errors of `calls`, by key."""
    with suppress(RayError):  # fast path: a single wait when every call succeeds
        return dict(zip(calls, ray.get(list(calls.values()), timeout=0.2), strict=True)), {}
    done, _ = ray.wait(list(calls.values()), num_returns=len(calls), timeout=timeout)
    results: dict[Key, Any] = {}
    errors: dict[Key, Exception] = {}
    for key, call in calls.items():
        if call not in done:
            errors[key] = TimeoutError("it does not answer")
            continue
        try:
            results[key] = ray.get(call)
        except RayError as error:
            errors[key] = error
    return results, errors
