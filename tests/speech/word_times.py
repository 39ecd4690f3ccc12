"""Whisper's word times, against those that Transformers finds."""

import difflib

import torch
import transformers
from speech import sound
from speech.speech_api import transcribe
from support.library import SEGMENT


def own_words(model, samples, **request):
    events = transcribe(model, sound.as_wav(samples), timestamps=True, **request).events()
    return [word for kind, data in events if kind == SEGMENT for word in data["words"]]


def errors(model, checkpoint, sounds):
    """In seconds, for the start and the end of each word that both give."""
    pipeline = transformers.pipeline(
        "automatic-speech-recognition", checkpoint, dtype=torch.float32, device="cpu"
    )
    found = []
    for samples in sounds:
        options = {"language": "en", "num_beams": 1}
        expected = pipeline(samples.copy(), return_timestamps="word", generate_kwargs=options)
        expected, actual = expected["chunks"], own_words(model, samples, language="en")
        matcher = difflib.SequenceMatcher(
            a=[str(sound.words_of(word["text"])) for word in expected],
            b=[str(sound.words_of(word["word"])) for word in actual],
            autojunk=False,
        )
        for first, own_first, size in matcher.get_matching_blocks():
            for theirs, own in zip(
                expected[first : first + size], actual[own_first:], strict=False
            ):
                start, end = theirs["timestamp"]
                found += [abs(start - own["start"]), abs((end or 0) - own["end"])]
    return found
