"""Runs the sedum command as a script would, and as a person at a terminal would."""

import fcntl
import functools
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from support.system import require_linux

# Only there to turn a hang into a failure.
PATIENCE = 120
# The folder of a build for Windows, if that is the command under test.
WINE_BUILD = os.environ.get("SEDUM_WINE_BUILD")
# Wine turns only this signal into one of a console's events.
STOP_SIGNAL = signal.SIGINT if WINE_BUILD else signal.SIGTERM
# A child's peak starts at its parent's size, so a small process stands between the two.
MEASURE_PEAK = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))"""


@functools.cache
def is_sanitized(binary):
    """A sanitizer holds on to what is freed, so the peak then means nothing."""
    return b"__asan_init" in Path(binary).read_bytes()


@functools.cache
def wines_own_bytes(binary):
    """The peak of a run that does nothing, most of which is Wine's libraries."""
    if not WINE_BUILD:
        return 0
    with tempfile.NamedTemporaryFile() as peak:
        measuring = [sys.executable, "-IS", "-c", MEASURE_PEAK, peak.name]
        subprocess.check_output([*measuring, binary, "--version"], stdin=subprocess.DEVNULL)
        return int(peak.read())


def as_plain_text(drawn):
    """Wine's console draws its screen with escapes of its own."""
    drawn = re.sub(rb"\x1b\[(\d+)C", lambda move: b" " * int(move[1]), drawn)
    return re.sub(rb"\x1b\[[?\d;]*[A-Za-z]", b"", drawn).replace(b"\r\r", b"\r")


def named_ceiling(refusal):
    """In MiB."""
    return int(re.search(r"least that would do is (\d+) MiB", refusal)[1])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def failure_line(stderr):
    """The one line that says what went wrong. A slow machine may show progress before it."""
    *progress, line = stderr.decode().splitlines()
    assert line.startswith("sedum: "), stderr
    assert all(re.match(r"[A-Z][a-z]+ing ", each) for each in progress), stderr
    return line


class Process(subprocess.Popen):
    def __exit__(self, kind, *rest):
        """A failed test must not wait for a command that would never end."""
        if kind is not None:
            self.kill()
        super().__exit__(kind, *rest)


class Sedum:
    def __init__(self, binary, environment):
        self.binary = binary
        self.environment = environment

    def start(self, *arguments, **options):
        command = [self.binary, *(a if isinstance(a, bytes) else str(a) for a in arguments)]
        return Process(command, env=self.environment, **options)

    def run(self, *arguments, stdin=b"", status=0, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with self.start(*arguments, **pipes | options) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
            finally:
                process.kill()
        assert process.returncode == status, (process.returncode, stderr)
        if WINE_BUILD:  # Its drive Z is this system's root.
            stdout, stderr = (each and each.replace(b"Z:/", b"/") for each in (stdout, stderr))
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def text(self, *arguments, **options):
        return self.run(*arguments, **options).stdout.decode()

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def fails(self, *arguments, status=1, **options):
        result = self.run(*arguments, status=status, **options)
        assert not result.stdout
        return failure_line(result.stderr)

    def within(self, mebibytes, *arguments, stdin=""):
        """Runs under a ceiling. Whether that works or is refused, the kernel's peak keeps to it."""
        command = [self.binary, *map(str, arguments), "--memory", f"{mebibytes}MiB"]
        with tempfile.NamedTemporaryFile() as peak:
            result = subprocess.run(
                [sys.executable, "-IS", "-c", MEASURE_PEAK, peak.name, *command],
                env=self.environment,
                input=stdin,
                capture_output=True,
                text=True,
                check=False,
            )
            own_peak = int(peak.read()) - wines_own_bytes(self.binary)
            assert is_sanitized(self.binary) or own_peak <= 1.05 * (mebibytes << 20)
        assert result.returncode in (0, 1), result.stderr
        return result

    def at_least_ceiling(self, too_low, *arguments, **options):
        """The first ceiling that a refusal names must do. Gives that run's output."""
        least = named_ceiling(self.within(too_low, *arguments, **options).stderr)
        result = self.within(least, *arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout


class Terminal:
    def __init__(self, sedum, arguments):
        self.master, slave = pty.openpty()
        columns = 4000 if WINE_BUILD else 200  # Wine's console would break long lines.
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = sedum.start(
            *arguments,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            # Ctrl-C becomes a signal only on a controlling terminal.
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.unread = b""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def receive(self):
        assert select.select([self.master], [], [], PATIENCE)[0], self.unread
        try:
            data = os.read(self.master, 65536)
        except OSError:  # How Linux says that the other side has closed.
            data = b""
        self.unread += data
        if WINE_BUILD:
            self.unread = as_plain_text(self.unread)
        return bool(data)

    def expect(self, pattern):
        while not (match := re.search(pattern.encode(), self.unread, re.DOTALL)):
            assert self.receive(), self.unread
        self.unread = self.unread[match.end() :]
        return match

    def expect_prompt(self, prompt="> "):
        """Waits until keys will be read: a signal that comes before the read cannot end it."""
        self.expect(re.escape(prompt))
        wait_until(self.is_asleep)
        # Wine's console takes the terminal over only once it is asked for a line.
        wait_until(lambda: not WINE_BUILD or not termios.tcgetattr(self.master)[3] & termios.ECHO)

    def is_asleep(self):
        require_linux("/proc")
        with open(f"/proc/{self.process.pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] == "S"

    def finish(self):
        """The exit status, and all output that has not been read yet."""
        while self.receive():
            pass
        return self.process.wait(PATIENCE), self.unread.decode()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
