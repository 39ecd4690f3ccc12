"""Models, and what needs no session: tokens, vectors and speech."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from . import _abi
from ._descriptions import ModelInfo
from ._handle import Handle
from ._http import serve_http
from ._job import Job, awaitable, blocking, call, checked
from ._json import Bytes, StrPath, path_argument, path_or_data, unsigned
from ._listener import Listener
from ._native import RawEvent
from ._progress import OnProgress, reporting_to
from ._record import load
from ._request import SpeechOptions, flatten
from ._results import Transcript
from ._router import Router
from ._stream import Transcription

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from typing_extensions import Unpack


@dataclass(frozen=True, kw_only=True, eq=False)
class Embeddings:
    """`vectors` has a row for each text. `truncated` is how many of the texts were cut."""

    vectors: NDArray[np.float32]
    tokens: int
    truncated: int


class Model(Handle):
    """An open .sedum file, for any number of threads. Its sessions outlast its closing."""

    _argument = "model"

    def __init__(
        self,
        path: StrPath,
        *,
        threads: int | None = None,
        backend: Literal["auto", "measure", "cpu", "npu", "vulkan", "reference"] = "auto",
        cache_folder: StrPath | None = None,
    ) -> None:
        made = call(
            "model.open",
            path=path_argument(path),
            backend=backend,
            threads=unsigned(threads, "threads"),
            cache_folder=path_argument(cache_folder),
        )
        self._adopt(made.handle)

    def describe(self) -> ModelInfo:
        return load(ModelInfo, self._call("describe").json())

    def pause(self) -> None:
        """Puts all work with the model to sleep where it is. That work can still be cancelled."""
        self._call("pause")

    def resume(self) -> None:
        self._call("resume")

    def add_adapter(self, name: str, folder: StrPath) -> None:
        """A LoRA adapter as PEFT saves it. A request chooses it by this name, as its `adapter`."""
        self._call("add_adapter", name=name, folder=path_argument(folder))

    def remove_adapter(self, name: str) -> None:
        self._call("remove_adapter", name=name)

    def set_draft(self, draft: Model | None) -> None:
        """A smaller model with the same tokenizer. It speeds replies up, and never changes them."""
        self._call("set_draft", draft=draft._handle if draft else None)

    def set_threads(self, threads: int | None) -> None:
        """Uses fewer threads than it was opened with, or with None all of them again."""
        self._call("set_threads", threads=unsigned(threads, "threads"))

    def tokenize(self, text: str, *, add_special: bool = False, plain: bool = False) -> list[int]:
        """`add_special` adds BOS and its like. If `plain`, a control token's spelling is text."""
        done = self._call("tokenize", text=text, add_special=bool(add_special), plain=bool(plain))
        return list(done.json())

    def detokenize(self, tokens: Iterable[int]) -> str:
        """A character that the tokens end inside becomes U+FFFD."""
        return self._call("detokenize", tokens=list(tokens)).data.decode(errors="replace")

    def _embed(
        self,
        texts: Iterable[str],
        *,
        prompt_name: str | None = None,
        prompt: str | None = None,
        dimensions: int | None = None,
        truncate: bool = False,
        normalize: bool = False,
        progress: OnProgress | None = None,
    ) -> Job[Embeddings]:
        """Turns texts into vectors. `prompt_name` is such as "query" or "document".

        A text that is too long is an error without `truncate`.
        """
        if isinstance(texts, str):
            raise TypeError("`texts` must be a list of strings, not one string")
        listed = list(texts)
        arguments = {
            "model": self._handle,
            "texts": listed,
            "prompt_name": prompt_name,
            "prompt": prompt,
            "dimensions": unsigned(dimensions, "dimensions"),
            "truncate": bool(truncate),
            "normalize": bool(normalize),
        }

        def read(done: RawEvent) -> Embeddings:
            import numpy as np

            usage = done.json()
            values = np.frombuffer(bytearray(done.data), np.float32)
            vectors = values.reshape(len(listed), usage["dimensions"])
            return Embeddings(vectors=vectors, tokens=usage["tokens"], truncated=usage["truncated"])

        return Job("model.embed", arguments, read=read, callbacks=reporting_to(progress))

    embed = blocking(_embed)
    aembed = awaitable(_embed)

    def transcribe(
        self,
        audio: StrPath | Bytes,
        *,
        router: Router | None = None,
        **options: Unpack[SpeechOptions],
    ) -> Transcription:
        """Starts on an audio file of any common format, from its path or its bytes."""
        path, data = path_or_data(audio)
        arguments = {"request": flatten(options), "path": path}
        return Transcription(self._start_speech("model.transcribe", arguments, router, data))

    def listen(
        self,
        *,
        sample_rate: int = 16000,
        channels: int = 1,
        router: Router | None = None,
        **options: Unpack[SpeechOptions],
    ) -> tuple[Listener, Transcription]:
        """Starts on live sound. Push it to the listener, and close that when it ends."""
        arguments = {
            "request": flatten(options),
            "sample_rate": unsigned(sample_rate, "sample_rate"),
            "channels": unsigned(channels, "channels"),
        }
        job = self._start_speech("model.listen", arguments, router)
        started = checked(job.take())
        return Listener(started.handle, channels or 1), Transcription(job)

    def _start_speech(
        self, operation: str, arguments: dict[str, Any], router: Router | None, data: bytes = b""
    ) -> Job[Transcript]:
        segments: list[object] = []  # The last event does not repeat them.

        def read(done: RawEvent) -> Transcript:
            return load(Transcript, {"segments": segments} | done.json())

        handles = {"model": self._handle, "router": router._handle if router else None}
        callbacks = {
            _abi.SEDUM_EVENT_SEGMENT: lambda segment: segments.append(segment.json()),
            **(router._callbacks if router else {}),
        }
        job = Job(operation, arguments | handles, data, read=read, callbacks=callbacks)
        if router is not None:
            serve_http(job.handle)
        return job
