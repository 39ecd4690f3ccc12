"""Transcribing through the C ABI."""

import ctypes
import json
from ctypes import byref, c_size_t, c_void_p

from support import library
from support.library import PROGRESS, String, string


class SpeechOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("request", String),
        ("router", c_void_p),
        ("sample_rate", c_size_t),
        ("channels", c_size_t),
    ]


class Recording(library.Handle):
    def __init__(self, data):
        self.handle = library.create("recording_open_bytes", data, c_size_t(len(data)))


def options(request, router=None, **numbers):
    return library.options(
        SpeechOptions,
        request=string(json.dumps(request)),
        router=router and router.handle,
        **numbers,
    )


def transcribe(model, data, router=None, **request):
    recording = Recording(data)
    return library.Reply(
        library.create("model_transcribe", model.handle, recording.handle, options(request, router))
    )


class Listener(library.Handle):
    def __init__(self, model, sample_rate=0, channels=0, **request):
        handle = c_void_p()
        given = options(request, sample_rate=sample_rate, channels=channels)
        self.reply = library.Reply(
            library.create("model_listen", model.handle, given, byref(handle))
        )
        self.handle = handle

    def push(self, samples):
        library.call("listener_push", self.handle, samples.tobytes(), c_size_t(samples.size))

    def play(self, samples, chunk):
        """Pushes a chunk at a time, waiting so that no partial text is skipped, then closes."""
        events = []
        for start in range(0, len(samples) - chunk, chunk):
            self.push(samples[start : start + chunk])
            while (event := self.reply.next())[0] != PROGRESS:
                events.append(event)
        self.push(samples[(len(samples) - 1) // chunk * chunk :])
        self.release()
        return events + self.reply.events()
