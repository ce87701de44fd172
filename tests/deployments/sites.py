"""A place to run a deployment in: a scratch directory, a Java home, and processes that listen on loopback only."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / "target" / "deployments"
HOST = "127.0.0.1"
TIME_LIMIT = 300
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Figures = dict[str, float]
Process = subprocess.Popen[bytes]


class Failure(Exception):
    """A deployment misbehaved."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise Failure(what)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


def get(port: int, path: str) -> str:
    with OPENER.open(f"http://{HOST}:{port}{path}", timeout=TIME_LIMIT) as reply:
        return str(reply.read().decode())


def megabytes(pid: int, key: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{key}:")[1].split()[0]) / 1024


def children(pid: int) -> list[int]:
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def resident_megabytes(pid: int) -> float:
    """Of a process and its descendants, any of which may end meanwhile."""
    with suppress(OSError, IndexError):
        return megabytes(pid, "VmRSS") + sum(map(resident_megabytes, children(pid)))
    return 0


def scratch_directory(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def make_home(tool: str, home: Path) -> Path:
    """Make a roya home, and return the JDK beneath it."""
    subprocess.run([tool, "home", home], check=True, stdout=subprocess.DEVNULL)
    return Path((home / "roya-home").read_text().splitlines()[0])


class Site:
    """A scratch directory, a Java home, and the processes started with them, which end with it."""

    def __init__(self, stack: ExitStack, home: Path, flags: str) -> None:
        self.stack, self.java = stack, home / "bin" / "java"
        self.directory = scratch_directory(stack)
        self.environment = os.environ | {"JAVA_HOME": str(home), "JAVA_TOOL_OPTIONS": flags}
        self.logs: dict[Process, Path] = {}

    def copy(self, fixture: str) -> None:
        shutil.copytree(HERE / fixture, self.directory, dirs_exist_ok=True)

    def start(self, *command: object) -> Process:
        path = self.directory / f"{len(self.logs)}.log"
        with path.open("w") as log:
            words = [str(word) for word in command]
            process = subprocess.Popen(
                words, cwd=self.directory, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        self.logs[process] = path
        self.stack.callback(self.kill, process)
        return process

    def kill(self, process: Process) -> None:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def output(self, process: Process) -> str:
        return self.logs[process].read_text(errors="replace")

    def finish(self, process: Process, status: int = 0) -> str:
        require(process.wait(TIME_LIMIT) == status, f"exit status {process.returncode}\n{self.output(process)[-3000:]}")
        return self.output(process)

    def run(self, *command: object) -> str:
        return self.finish(self.start(*command))

    def await_line(self, process: Process, text: str) -> float:
        """Wait until the process prints the text, and return the seconds that took."""
        start = time.perf_counter()
        while text not in self.output(process):
            in_time = time.perf_counter() - start < TIME_LIMIT
            require(process.poll() is None and in_time, f"no '{text}' in\n{self.output(process)[-3000:]}")
            time.sleep(0.02)
        return time.perf_counter() - start

    def load(self, name: str, url: str) -> Figures:
        report = self.run("wrk", "--threads=1", "--connections=8", "--duration=10s", "--timeout=30s", "--latency", url)
        require("Non-2xx" not in report and "Socket errors" not in report, report)
        number, unit = re.findall(r"99%\s+([\d.]+)(\w+)", report)[0]
        p99 = float(number) * {"us": 0.001, "ms": 1, "s": 1000}[unit]
        return {f"{name} requests/s": float(report.split("Requests/sec:")[1].split()[0]), f"{name} p99 ms": p99}

    def watch_memory(self) -> Figures:
        """Keep the returned figure at the peak of all the processes' resident memory, until the site ends."""
        peak, ended = {"peak MB": 0.0}, threading.Event()

        def watch() -> None:
            while not ended.wait(0.1):
                running = [process.pid for process in list(self.logs) if process.returncode is None]
                peak["peak MB"] = max(peak["peak MB"], sum(map(resident_megabytes, running)))

        self.stack.callback(ended.set)
        threading.Thread(target=watch).start()
        return peak

    def start_tomcat(self, options: str) -> tuple[Process, int, int]:
        """Start Debian's Tomcat by its own script, and return it with its HTTP and TLS ports."""
        http, https = free_port(), free_port()
        self.copy("tomcat")
        (self.directory / "temp").mkdir()
        keytool = "-genkeypair -keyalg EC -dname CN=localhost -keystore conf/keystore -storepass changeit"
        self.run(self.java.with_name("keytool"), *keytool.split())
        self.environment["CATALINA_BASE"] = str(self.directory)
        self.environment["CATALINA_OPTS"] = f"{options} -Dhttp.port={http} -Dhttps.port={https}"
        return self.start("/usr/share/tomcat10/bin/catalina.sh", "run"), http, https

    def stop(self, process: Process) -> Figures:
        peak = megabytes(process.pid, "VmHWM")
        process.terminate()
        self.finish(process, 128 + signal.SIGTERM)
        return {"peak MB": peak}
