"""Simulated machines for Ray nodes, each with its own network, mount and PID namespaces.

Use it inside a network namespace that has only loopback. That namespace holds the bridge and all of
10.0.0.0/8 for web servers, and has no other route.
"""

import os
import secrets
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from dewline.store.crawl_status import read_crawl_status
from dewline.store.data_directory import DataDirectory

HUB, HEAD = "192.168.77.254", "192.168.77.1"
ADDRESS = f"{HEAD}:6379"
RAY = str(Path(sysconfig.get_path("scripts")) / "ray")


def run_shell(script, *command_prefix):
    subprocess.run([*command_prefix, "sh", "-ec", script], check=True)


def read_status_dict(data):
    status = read_crawl_status(DataDirectory(data))
    return msgspec.to_builtins(status) if status else {"nodes": [], "pages": 0}


def count_spiders_by_node(data):
    return {
        node["name"]: node["spiders"] for node in read_status_dict(data)["nodes"] if node["reports"]
    }


class Machine:
    def __init__(self, lab, number, hidden_paths, env):
        self.address, self.name = f"192.168.77.{number}", f"node-{number}"
        self._shards = lab.directory / self.name
        self.env = lab.env | {"DEWLINE_SHARDS": str(self._shards)} | env
        self._lab = lab
        # The machine's processes exit with this one, which exits with the test.
        namespace_flags = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._init_process = subprocess.Popen(
            ["unshare", *namespace_flags, "sh", "-c", "echo; cat; :"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._init_process.stdout.readline()
        ns = f"/proc/{self._init_process.pid}/ns"
        self.network = Path(ns, "net").readlink()
        self.nsenter_command = ["nsenter", f"--net={ns}/net", f"--mount={ns}/mnt"]
        self.nsenter_command.append(f"--pid={ns}/pid_for_children")
        run_shell(f"""ip link add v{number} type veth peer name eth0 netns {self._init_process.pid}
               ip link set v{number} master hub up""")
        self.run_shell(f"""ip link set lo up; ip link set eth0 up
                    ip address add {self.address}/24 dev eth0; ip route add 10.0.0.0/8 via {HUB}""")
        for path in (lab.ray_directory, *hidden_paths):
            self.run_shell(f"mount -t tmpfs none '{path}'")

    def run_shell(self, script):
        run_shell(script, *self.nsenter_command)

    def start(self, *command, env=None, **popen):
        argv = [*self.nsenter_command, *map(str, command)]
        return subprocess.Popen(argv, env=self.env | (env or {}), text=True, **popen)

    def run(self, *command, code=0, env=None):
        process = self.start(*command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, errors = process.communicate(timeout=600)
        assert process.returncode == code, out + errors
        return subprocess.CompletedProcess(command, code, out, errors)

    def run_dewline(self, *arguments, **options):
        return self.run(sys.executable, "-m", "dewline", *arguments, **options)

    def start_ray(self, cpus):
        head = ["--head", "--include-dashboard=false", f"--temp-dir={self._lab.ray_directory}"]
        self.run(
            *(RAY, "start", *(head if self.address == HEAD else [f"--address={ADDRESS}"])),
            *(f"--node-ip-address={self.address}", f"--node-name={self.name}"),
            *(f"--num-cpus={cpus}", "--object-store-memory=100000000", "--disable-usage-stats"),
        )
        return self

    def find_processes(self, title):
        """Return this machine's own PIDs of the processes whose name contains `title`."""
        script = "for p in /proc/[0-9]*; do echo ${p#/proc/} $(tr '\\0' ' ' < $p/cmdline); done; :"
        lines = (line.partition(" ") for line in self.run("sh", "-c", script).stdout.splitlines())
        return [int(pid) for pid, _, command in lines if title in command.partition(" ")[0]]

    def list_shard_directories(self):
        return list(self._shards.glob("*/*"))

    @contextmanager
    def partition_network(self):
        """Drop traffic to the other machines. Spiders can still reach web servers."""
        peers = f"{HEAD}-192.168.77.253"
        self.run_shell(f"""nft -f - <<END
            table ip cut {{
              chain in {{ type filter hook input priority 0; iif eth0 ip saddr {peers} drop; }}
              chain out {{ type filter hook output priority 0; oif eth0 ip daddr {peers} drop; }}
            }}\nEND""")
        yield
        self.run_shell("nft delete table ip cut")

    def kill(self):
        self._init_process.kill()
        self._init_process.communicate()


class Lab(ExitStack):
    def __init__(self):
        super().__init__()
        assert not subprocess.check_output(["ip", "route"]), "this is no namespace of its own"
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.ray_directory = self.directory / "ray"
        self.ray_directory.mkdir()
        self.env = os.environ | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",  # or a busy machine starves the spiders
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        self._machine_count = 0
        # A bridge without its own MAC address takes its ports' lowest, so adding a machine could
        # invalidate the other machines' ARP entries for their gateway.
        run_shell(f"""ip link add hub address 02:00:00:00:00:01 type bridge
               ip address add {HUB}/24 dev hub
               ip link set hub up; ip route add local 10.0.0.0/8 dev lo""")
        self.callback(run_shell, "ip link delete hub; ip route delete local 10.0.0.0/8 dev lo")

    def add_machine(self, hidden_paths=(), **env):
        """Add a machine that cannot see `hidden_paths`. The first one is the head node."""
        self._machine_count += 1
        machine = Machine(self, self._machine_count, hidden_paths, env)
        self.callback(machine.kill)
        return machine
