"""Downloading and keeping models."""

import builtins
import os
import threading
import weakref
from pathlib import Path
from typing import Literal

from ._descriptions import StoredModel
from ._handle import Closable
from ._http import serve_http
from ._job import Job, awaitable, blocking, call
from ._json import StrPath, path_argument
from ._progress import OnProgress, reporting_to
from ._record import load


class Store(Closable):
    """A folder of models. The defaults are those of the `sedum` command, which can share it."""

    def __init__(
        self,
        folder: StrPath | None = None,
        *,
        endpoint: str | None = None,
        token: str | None = None,
    ) -> None:
        self._folder = path_argument(folder)
        self._hub = {"endpoint": endpoint, "token": token}
        # Re-entrant, since a signal handler may close the store.
        self._lock = threading.RLock()
        self._pulls: weakref.WeakSet[Job[Path]] = weakref.WeakSet()
        self._process = os.getpid()

    def _pull(
        self,
        name: StrPath,
        *,
        quant: Literal["int3", "int4", "int5", "int6", "int8", "f32", "original"] | None = None,
        progress: OnProgress | None = None,
    ) -> Job[Path]:
        """Gives the file for a short name, a Hugging Face repository, a checkpoint or a GGUF file.

        What the store lacks is downloaded and converted, once. A pull that was cancelled goes on
        where it stopped.
        """
        arguments = {"name": path_argument(name), "quant": quant, "folder": self._folder}
        with self._lock:
            self._require_open()
            job = Job(
                "store.pull",
                {**arguments, **self._hub},
                read=lambda done: Path(os.fsdecode(done.data)),
                callbacks=reporting_to(progress),
            )
            self._pulls.add(job)
        serve_http(job.handle)
        return job

    pull = blocking(_pull)
    apull = awaitable(_pull)

    def list(self) -> builtins.list[StoredModel]:
        self._require_open()
        return [load(StoredModel, each) for each in call("store.list", folder=self._folder).json()]

    def remove(self, name: StrPath, *, quant: str | None = None) -> None:
        """Removes one precision of a model, or all that is stored under its name."""
        self._require_open()
        call("store.remove", name=path_argument(name), quant=quant, folder=self._folder)

    def close(self) -> None:
        """Cancels its downloads."""
        with self._lock:
            super().close()
            for job in self._pulls:
                job.cancel()
