"""What the benchmarks share: Runnel and a sandbox as processes, their memory, and a table of targets."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORKLOAD = ROOT / "tests/bench/workload"
SERVICES = ["gateway", "planner", "provisioner", "deployer"]
PASSWORD = "benchmark-password"
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def workload(shape, size):
    """The text of a benchmark template: `fleet` has 6 + 3 × size resources, and `networks` 3 × size."""
    return subprocess.run([WORKLOAD, shape, str(size)], check=True, capture_output=True, text=True).stdout


def request(method, url, body=None, headers=None):
    """The JSON of a successful reply, or None if it has no body."""
    data = None if body is None else json.dumps(body).encode()
    with HTTP.open(urllib.request.Request(url, data, {"Content-Type": "application/json", **(headers or {})},
                                          method=method)) as reply:
        text = reply.read()
    return json.loads(text) if text else None


def keystone_login(variables):
    """A token, and each service's URL by its type, for the OS_* variables of an openrc."""
    domain = {"name": "Default"}
    user = {"name": variables["OS_USERNAME"], "password": variables["OS_PASSWORD"], "domain": domain}
    auth = {"identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": variables["OS_PROJECT_NAME"], "domain": domain}}}
    login = urllib.request.Request(variables["OS_AUTH_URL"].rstrip("/") + "/auth/tokens",
                                   json.dumps({"auth": auth}).encode(), {"Content-Type": "application/json"})
    with HTTP.open(login) as reply:
        catalog = json.load(reply)["token"]["catalog"]
        return reply.headers["X-Subject-Token"], {it["type"]: it["endpoints"][0]["url"].rstrip("/") for it in catalog}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except OSError:
            pass
        time.sleep(0.1)
    sys.exit(f"{what} did not happen within {seconds} s")


def timed(work, *arguments):
    start = time.monotonic()
    work(*arguments)
    return time.monotonic() - start


def memory_mib(pid, file, field):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def pss_mib(pids):
    return sum(memory_mib(pid, "smaps_rollup", "Pss") for pid in pids)


class Processes(ExitStack):
    """A folder, and processes that end with the `with` block."""

    def __init__(self, binary):
        super().__init__()
        self.binary = str(Path(binary).resolve())
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="runnel-bench-")))
        # The private Postgres runs as another user.
        self.folder.chmod(0o755)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C.UTF-8"}

    def start(self, name, *arguments):
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen([self.binary, *map(str, arguments)], env=self.environment, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.terminate)
        return process


class Sandbox(Processes):
    """`runnel sandbox` with the given flags."""

    def __init__(self, binary, *flags):
        super().__init__(binary)
        self.clouds_yaml, self.log = self.folder / "clouds.yaml", self.folder / "requests.log"
        self.url = f"http://127.0.0.1:{free_port()}"
        self.process = self.start("sandbox", "sandbox", "--listen", self.url.removeprefix("http://"),
                                  "--output", self.clouds_yaml, "--request-log", self.log, *flags)
        wait_for(self.clouds_yaml.exists, "the sandbox's start")

    def requests(self):
        """Every request so far, as (method, path with query, status)."""
        rows = [line.split() for line in self.log.read_text().splitlines()]
        return [(method, path, int(status)) for _, method, path, status in rows]


class Runnel(Processes):
    """A process for each of `serves`, on a private Postgres. `settings` are environment variables."""

    def __init__(self, binary, serves=SERVICES, **settings):
        super().__init__(binary)
        urls = {name: f"http://127.0.0.1:{free_port()}" for name in serves}
        self.url, self.data = urls[serves[0]], self.folder / "data"
        self.environment |= {f"RUNNEL_{name.upper()}_URL": urls[name] for name in serves[1:]}
        self.environment |= {"RUNNEL_ADMIN_PASSWORD": PASSWORD, "RUNNEL_DATA_DIR": str(self.data),
                             "RUNNEL_PUBLIC_URL": self.url, "RUNNEL_URL": self.url,
                             "RUNNEL_ALLOWED_HOSTS": "127.0.0.0/8,198.18.0.0/16", **settings}
        self.processes = {}
        try:
            for name, url in urls.items():
                self.processes[name] = self.start(name, "serve", name, "--listen", url.removeprefix("http://"))
                wait_for(lambda url=url: HTTP.open(f"{url}/healthz").read() is not None, f"the {name}'s start")
            self.token = self.log_in("admin")
        except BaseException:
            self.close()
            raise

    def log_in(self, username):
        return request("POST", f"{self.url}/v1/tokens", {"username": username, "password": PASSWORD})["token"]

    def user(self, username):
        """Makes a user, and returns their token."""
        self.api("POST", "/v1/users", {"username": username, "password": PASSWORD})
        return self.log_in(username)

    def api(self, method, path, body=None, token=None):
        try:
            return request(method, self.url + path, body, {"Authorization": f"Bearer {token or self.token}"})
        except urllib.error.HTTPError as refusal:
            raise RuntimeError(f"{method} {path}: {refusal.code} {refusal.read().decode()}") from None

    def cli(self, *arguments, token=None):
        """Runs a client command, which must succeed, and returns its standard output."""
        done = subprocess.run([self.binary, *map(str, arguments)], capture_output=True, text=True, cwd=self.folder,
                              stdin=subprocess.DEVNULL, env=self.environment | {"RUNNEL_TOKEN": token or self.token})
        if done.returncode:
            raise RuntimeError(f"runnel {arguments[0]} exited with {done.returncode}: {done.stderr[-2000:]}")
        return done.stdout

    def add_cloud(self, name, sandbox, token=None):
        self.cli("cloud", "add", name, "--from", sandbox.clouds_yaml, "--entry", "sandbox-demo", token=token)

    def template(self, shape, size):
        """A file that holds a workload."""
        file = self.folder / f"{shape}-{size}.json"
        file.write_text(workload(shape, size))
        return file

    def sql(self, statement):
        """Runs SQL on the private Postgres, and returns the rows as text."""
        command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-h", self.data / "postgres", "-U", "runnel", "postgres"]
        return subprocess.run(command, input=statement, check=True, stdout=subprocess.PIPE, text=True).stdout

    def pids(self):
        return [process.pid for process in self.processes.values()]

    def postgres_pids(self):
        master = (self.data / "postgres/data/postmaster.pid").read_text().split()[0]
        return [master, *Path(f"/proc/{master}/task/{master}/children").read_text().split()]


class Table:
    """A Markdown table whose rows may each have a target."""

    def __init__(self, *headings):
        self.missed = False
        print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}", flush=True)

    def row(self, *cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    def at_most(self, figure, limit, digits=2):
        """A cell that holds a figure against its limit."""
        self.missed |= figure > limit
        return f"{figure:.{digits}f} ({'limit' if figure <= limit else 'MISSED, limit'} {limit})"
