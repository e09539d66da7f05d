"""A scratch PostgreSQL cluster on loopback. Import the fixtures that a test module uses."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.needs import TOOLS, need

PASSWORD = "hunter2-scratch"
# PostgreSQL refuses to run as root.
_USER = "nobody" if os.geteuid() == 0 else None


class Cluster:
    """Use as a context manager. `durable=True` keeps commits through `stop("immediate")`."""

    def __init__(self, *, durable=False):
        initdb = need("initdb", TOOLS / "postgres" / "bin", cure="run scripts/install-postgres")
        self._bin = initdb.resolve().parent
        self._durable = durable
        self._names = itertools.count()
        self.running = False

    def __enter__(self):
        # Not under pytest's tmp_path, whose parents no other user may enter.
        self._folder = Path(tempfile.mkdtemp(prefix="toolsift-postgres-", dir="/tmp"))
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.running:
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def _create(self):
        self._data = self._folder / "data"
        secret = self._folder / "password"
        secret.write_text(PASSWORD)
        if _USER:
            shutil.chown(self._folder, _USER)
            shutil.chown(secret, _USER)
            self._make_programs_reachable()
        options = ["-U", "toolsift", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N"]
        self._run("initdb", "-D", self._data, f"--pwfile={secret}", *options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        with (self._data / "postgresql.conf").open("a") as config:
            config.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nshared_buffers = 32MB\n"
                f"unix_socket_directories = ''\nfsync = {'on' if self._durable else 'off'}\n"
                "dynamic_shared_memory_type = mmap\n"
            )

    def _make_programs_reachable(self):
        """A checkout under /root is closed to the user that runs the cluster."""
        if subprocess.run(["test", "-x", self._bin / "initdb"], user=_USER).returncode:
            copy = shutil.copytree(self._bin.parent, self._folder / "programs", symlinks=True)
            self._bin = copy / "bin"

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._bin / program, *arguments],
            user=_USER,
            cwd=self._folder,
            capture_output=True,
            text=True,
        )
        log = self._folder / "log"
        assert done.returncode == 0, done.stderr + (log.read_text() if log.exists() else "")

    def start(self):
        self._run("pg_ctl", "start", "-w", "-D", self._data, "-l", self._folder / "log")
        self.running = True

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "stop", "-w", "-D", self._data, "-m", mode)
        self.running = False

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def leader(self):
        return psutil.Process(int((self._data / "postmaster.pid").read_text().split()[0]))

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        leader = self.leader()
        leader.send_signal(signal.SIGSTOP)
        processes = [leader, *leader.children()]
        try:
            for process in processes:
                os.kill(process.pid, signal.SIGSTOP)
            yield
        finally:
            for process in reversed(processes):
                os.kill(process.pid, signal.SIGCONT)

    def url(self, database="postgres", user="toolsift", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """The URL of an empty database."""
        name = f"scratch_{next(self._names)}"
        run_sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)


def run_sql(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres):
    if not postgres.running:
        postgres.start()
    return postgres.new_database()
