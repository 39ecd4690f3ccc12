"""Models, and what needs no session: tokens, vectors and speech."""

from __future__ import annotations

import array
import contextlib
import ctypes
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from . import _abi, _native
from ._descriptions import ModelInfo
from ._handle import Handle
from ._job import Job, awaitable, blocking
from ._listener import Listener
from ._native import Bytes, StrPath, create, lib, path_text, text, unsigned
from ._progress import OnProgress, reporter
from ._record import load
from ._request import SpeechOptions, flatten
from ._schema import dump
from ._stream import Transcription, pump

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ._router import Router

_ADD_SPECIAL, _PLAIN = 1, 2
_TRUNCATE, _NORMALIZE = 1, 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Embeddings:
    """`vectors` has a row for each text. `truncated` is how many of the texts were cut."""

    vectors: NDArray[np.float32]
    tokens: int
    truncated: int


class Model(Handle):
    """An open .sedum file, for any number of threads. Its sessions outlast its closing."""

    def __init__(
        self,
        path: StrPath,
        *,
        threads: int | None = None,
        backend: Literal["auto", "measure", "cpu", "npu", "vulkan", "reference"] = "auto",
        cache_folder: StrPath | None = None,
    ) -> None:
        given = _native.options(
            _abi.ModelOptions,
            backend=text(backend),
            threads=unsigned(threads, "threads"),
            cache_folder=path_text(cache_folder),
        )
        self._adopt(create(lib.sedum_model_open, path_text(path), given), lib.sedum_model_release)

    def describe(self) -> ModelInfo:
        with self._held() as model:
            return load(ModelInfo, _native.fetch_json(lib.sedum_model_describe, model))

    def pause(self) -> None:
        """Puts all work with the model to sleep where it is. Its replies can still be cancelled."""
        with self._held() as model:
            lib.sedum_model_pause(model)

    def resume(self) -> None:
        with self._held() as model:
            lib.sedum_model_resume(model)

    def set_threads(self, threads: int | None) -> None:
        """Uses fewer threads than it was opened with, or with None all of them again."""
        with self._held() as model:
            lib.sedum_model_set_threads(model, unsigned(threads, "threads"))

    def close(self) -> None:
        if self._is_open:
            # Work that sleeps in a pause would never let go of it.
            with contextlib.suppress(ValueError):
                self.resume()
        super().close()

    def tokenize(self, text: str, *, add_special: bool = False, plain: bool = False) -> list[int]:
        """`add_special` adds BOS and its like. If `plain`, a control token's spelling is text."""
        flags = (_ADD_SPECIAL if add_special else 0) | (_PLAIN if plain else 0)
        with self._held() as model:
            tokens = _native.fetch(lib.sedum_model_tokenize, model, _native.text(text), flags)
        return array.array("i", tokens).tolist()

    def detokenize(self, tokens: Iterable[int]) -> str:
        """A character that the tokens end inside becomes U+FFFD."""
        ids = array.array("i", list(tokens))
        with self._held() as model:
            data = _native.fetch(lib.sedum_model_detokenize, model, ids.tobytes(), len(ids))
        return data.decode(errors="replace")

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

        A text that is too long is an error without `truncate`. `progress` must not use the model.
        """
        if isinstance(texts, str):
            raise TypeError("`texts` must be a list of strings, not one string")
        strings = [text(each) for each in texts]
        given = _native.options(
            _abi.EmbedOptions,
            prompt_name=text(prompt_name),
            prompt=text(prompt),
            dimensions=unsigned(dimensions, "dimensions"),
            flags=(_TRUNCATE if truncate else 0) | (_NORMALIZE if normalize else 0),
        )

        def work(job: Job[Embeddings]) -> Embeddings:
            import numpy as np

            given.progress = reporter(job, progress)
            rows, count = ctypes.c_void_p(), len(strings)
            arguments = (_abi.Text * count)(*strings), count, given, ctypes.byref(rows)
            usage = json.loads(_native.fetch(lib.sedum_model_embed, self._address, *arguments))
            values = np.frombuffer(_native.take_buffer(rows.value), np.float32)
            vectors = values.reshape(count, usage["dimensions"])
            return Embeddings(vectors=vectors, tokens=usage["tokens"], truncated=usage["truncated"])

        return Job(work, self)

    embed = blocking(_embed)
    aembed = awaitable(_embed)

    def transcribe(
        self,
        audio: StrPath | Bytes,
        *,
        router: Router | None = None,
        **options: Unpack[SpeechOptions],
    ) -> Transcription:
        """Starts on a WAV, MP3, FLAC, Ogg Vorbis, M4A or AIFF file, from its path or its bytes."""
        source = _native.frozen(audio)
        given = _speech_options(options, router)

        def work(job: Job[dict[str, Any]]) -> dict[str, Any]:
            openers = lib.sedum_recording_open, lib.sedum_recording_open_bytes
            recording = _native.open_file(*openers, source)
            try:
                reply = create(lib.sedum_model_transcribe, self._address, recording, given)
            finally:
                lib.sedum_recording_release(recording)
            return pump(job, reply)

        return Transcription(Job(work, self, router))

    def listen(
        self,
        *,
        sample_rate: int = 16000,
        channels: int = 1,
        router: Router | None = None,
        **options: Unpack[SpeechOptions],
    ) -> tuple[Listener, Transcription]:
        """Starts on live sound. Push it to the listener, and close that when it ends."""
        given = _speech_options(options, router)
        given.sample_rate = unsigned(sample_rate, "sample_rate")
        given.channels = unsigned(channels, "channels")
        address = ctypes.c_void_p()
        with self._held() as model, router._held() if router else contextlib.nullcontext():
            reply = create(lib.sedum_model_listen, model, given, ctypes.byref(address))
            listener = Listener(address.value or 0, channels or 1)
            try:
                started: Job[dict[str, Any]] = Job(lambda job: pump(job, reply), self, router)
            except (ValueError, RuntimeError):  # It never started.
                lib.sedum_reply_release(reply)
                raise
        return listener, Transcription(started)


def _speech_options(options: SpeechOptions, router: Router | None) -> Any:
    request = text(dump(flatten(options)))
    return _native.options(_abi.SpeechOptions, request=request, router=router and router._address)
