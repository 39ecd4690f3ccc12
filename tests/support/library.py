"""The C ABI through ctypes, as a program in another language would use it."""

import ctypes
import functools
import json
import os
from ctypes import POINTER, byref, c_char_p, c_int32, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
from support.system import LIBRARY_NAME

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("SEDUM_BUILD_DIR", ROOT / "build")).resolve()

DONE, TEXT, REASONING, LOGPROBS, TOOL_CALL, RESTART, SEGMENT, PARTIAL, PROGRESS = range(9)
INVALID_ARGUMENT, NOT_FOUND, CORRUPT, UNSUPPORTED = 1, 2, 3, 4
NETWORK, OUT_OF_MEMORY, CONTEXT_FULL, BUSY = 6, 7, 8, 10


class String(ctypes.Structure):
    _fields_ = [("data", POINTER(ctypes.c_char)), ("size", c_size_t)]

    def text(self):
        return self.data[: self.size].decode()


class ConvertOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("quant", String),
        ("progress", c_void_p),
        ("progress_context", c_void_p),
        ("threads", c_size_t),
        ("bits", ctypes.c_double),
        ("cache", String),
        ("lora", String),
    ]


class ModelOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("backend", String),
        ("threads", c_size_t),
        ("cache_folder", String),
    ]


class SessionOptions(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("context", c_size_t)]


class EmbedOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("prompt_name", String),
        ("prompt", String),
        ("dimensions", c_size_t),
        ("flags", ctypes.c_uint32),
        ("progress", c_void_p),
        ("progress_context", c_void_p),
    ]


class SedumError(Exception):
    def __init__(self, kind, message, needed_ceiling=0, prompt_tokens=0):
        super().__init__(message)
        self.kind, self.needed_ceiling, self.prompt_tokens = kind, needed_ceiling, prompt_tokens


def string(text):
    data = str(text).encode()
    return String(ctypes.cast(c_char_p(data), POINTER(ctypes.c_char)), len(data))


def options(kind, **fields):
    return byref(kind(size=ctypes.sizeof(kind), **fields))


@functools.cache
def loaded():
    """Not on import, since a sanitized library ends a Python that has not preloaded its runtime."""
    return ctypes.CDLL(str(BUILD / LIBRARY_NAME))


def invoke(name, result_type, *arguments):
    function = loaded()["sedum_" + name]
    function.restype = result_type
    return function(*arguments)


def call(name, *arguments):
    error = c_void_p(invoke(name, c_void_p, *arguments))
    if error:
        kind = invoke("error_get_kind", c_int32, error)
        message = invoke("error_get_message", String, error).text()
        needed_ceiling = invoke("error_get_needed_ceiling", c_uint64, error)
        prompt_tokens = invoke("error_get_prompt_tokens", c_size_t, error)
        invoke("error_release", None, error)
        raise SedumError(kind, message, needed_ceiling, prompt_tokens)


def create(name, *arguments):
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def fetch(name, *arguments):
    return read(create(name, *arguments))


def read(buffer):
    size = invoke("buffer_size", c_size_t, buffer)
    data = ctypes.string_at(invoke("buffer_data", c_void_p, buffer), size)
    invoke("buffer_release", None, buffer)
    return data


def convert(folder, destination, quant="", cache="", lora="", **numbers):
    texts = {"quant": string(quant), "cache": string(cache), "lora": string(lora)}
    given = options(ConvertOptions, **texts, **numbers)
    call("convert", string(folder), string(destination), given)
    return destination


def set_ceiling(size):
    call("memory_set_ceiling", c_uint64(size))


def trim():
    invoke("memory_trim", None)


def memory():
    return json.loads(fetch("device_describe"))["memory"]


class Handle:
    handle = None
    kind = None

    def release(self):
        invoke((self.kind or type(self).__name__.lower()) + "_release", None, self.handle)
        self.handle = None

    __del__ = release


class Model(Handle):
    def __init__(self, path, backend="", threads=0, offset=None, length=0, cache_folder=""):
        texts = {"backend": string(backend), "cache_folder": string(cache_folder)}
        given = options(ModelOptions, threads=threads, **texts)
        if offset is None:
            self.handle = create("model_open", string(path), given)
            return
        with open(path, "rb") as file:
            place = c_int32(file.fileno()), c_uint64(offset), c_uint64(length)
            self.handle = create("model_open_range", *place, given)

    def describe(self):
        return json.loads(fetch("model_describe", self.handle))

    def add_adapter(self, name, folder):
        call("model_add_adapter", self.handle, string(name), string(folder))

    def remove_adapter(self, name):
        call("model_remove_adapter", self.handle, string(name))

    def set_draft(self, draft):
        call("model_set_draft", self.handle, draft.handle if draft else None)

    def pause(self):
        invoke("model_pause", None, self.handle)

    def resume(self):
        invoke("model_resume", None, self.handle)

    def set_threads(self, threads):
        invoke("model_set_threads", None, self.handle, c_size_t(threads))

    def tokenize(self, text, flags=0):
        ids = fetch("model_tokenize", self.handle, string(text), flags)
        return np.frombuffer(ids, np.int32).tolist()

    def render(self, **request):
        return json.loads(fetch("model_render", self.handle, string(json.dumps(request))))

    def embed(self, texts, prompt_name="", prompt="", truncate=False, normalize=False, **more):
        """Also sets `usage`."""
        names = {"prompt_name": string(prompt_name), "prompt": string(prompt)}
        given = options(EmbedOptions, flags=truncate + 2 * normalize, **names, **more)
        strings = (String * len(texts))(*map(string, texts))
        vectors = c_void_p()
        arguments = self.handle, strings, c_size_t(len(texts)), given, byref(vectors)
        self.usage = json.loads(fetch("model_embed", *arguments))
        return np.frombuffer(read(vectors), np.float32).reshape(-1, self.usage["dimensions"])

    def logits(self, tokens, adapter=None):
        session = Session(self, context=len(tokens))
        if adapter:
            session.set_adapter(adapter)
        return session.feed(tokens, len(tokens))


class Session(Handle):
    def __init__(self, model, context=0):
        self.width = invoke("model_vocabulary_size", c_size_t, model.handle)
        given = options(SessionOptions, context=context)
        self.handle = create("session_create", model.handle, given)

    def __len__(self):
        return invoke("session_length", c_size_t, self.handle)

    def feed(self, tokens, rows=1):
        ids = np.array(tokens, np.int32)
        logits = np.empty((rows, self.width), np.float32)
        given = c_void_p(ids.ctypes.data), c_size_t(len(ids))
        call("session_feed", self.handle, *given, c_void_p(logits.ctypes.data), c_size_t(rows))
        return logits

    def truncate(self, length):
        call("session_truncate", self.handle, c_size_t(length))

    def set_adapter(self, name):
        call("session_set_adapter", self.handle, string(name))

    def context(self):
        return invoke("session_context", c_size_t, self.handle)

    def save(self, path, notes=""):
        call("session_save", self.handle, string(path), string(notes))

    def restore(self, path):
        return fetch("session_restore", self.handle, string(path)).decode()

    def start(self, **request):
        return Reply(create("session_generate", self.handle, string(json.dumps(request))))

    def generate(self, **request):
        return self.start(**request).events()[-1][1]


class Reply(Handle):
    def __init__(self, handle):
        self.handle = handle

    def next(self):
        kind, data = c_int32(), String()
        call("reply_next", self.handle, byref(kind), byref(data))
        is_json = kind.value not in (TEXT, REASONING)
        return kind.value, json.loads(data.text()) if is_json else data.text()

    def events(self):
        events = [self.next()]
        while events[-1][0] != DONE:
            events.append(self.next())
        return events

    def cancel(self):
        invoke("reply_cancel", None, self.handle)
