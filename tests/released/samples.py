"""The files that each release wrote, and what a build computes from them.

write_samples.py records the `*_results` of a release's own build, and the tests compare today's.
"""

import base64
import contextlib
import hashlib
import json
import os
import struct
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from retrieval.indexing import Index
from router.hosting import ANSWER, Router
from speech import sound
from support.library import BUILD, Model, Session, fetch

HERE = Path(__file__).parent
ARCHIVE = "samples.tar.xz"
DIGESTS = HERE / "digests.json"
RELEASES = sorted(path.parent.name for path in HERE.glob(f"*/{ARCHIVE}"))

# More than a block of the KV cache, and than a sliding window.
TOKENS = [(37 * position + 11) % 290 + 5 for position in range(100)]
DECODED = 4
TEXTS = ["an owl hunts at night", "steep green tea for two minutes"]
QUERIES = ["green tea", "owl", "屋根", "roof garden"]
PROMPTS = [f"{'z' * count} the quick brown fox"[:20] for count in range(0, 20, 2)]
WHISPER_TOKENS = [257, 258, 261, 265, 40, 41]
GREEDY = {"temperature": 0, "max_tokens": 6, "ignore_eos": True}


@contextlib.contextmanager
def kernels(name):
    """Models that are opened inside this use that set of kernels."""
    with mock.patch.dict(os.environ, SEDUM_ISA=name):
        yield


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def entries(path):
    """The entries of a model or a saved session, as docs/internals/format.md lays them out."""
    data = path.read_bytes()
    header_size, entry_size, count = struct.unpack_from("<3I", data, 20)
    names = data[header_size + entry_size * count :]
    found = {}
    for offset in range(header_size, header_size + entry_size * count, entry_size):
        start, length, encoding, place, size = struct.unpack_from("<2I16s16x2Q", data, offset)
        name = names[start : start + length].decode()
        found[name] = {"encoding": encoding.rstrip(b"\0").decode(), "data": data[place:][:size]}
    return found


def numerics_version(session_file):
    """The kNumericsVersion of the build that saved it."""
    return int(json.loads(entries(session_file)["session"]["data"])["numerics"].split()[0])


def own_numerics_version(folder):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "session"
        Session(Model(folder / "models" / "int4.sedum")).save(path)
        return numerics_version(path)


def kernel_sets():
    return json.loads(fetch("device_describe"))["available_kernels"]


def digests(folder, kernel_set):
    """Of the logits of each model that has sessions, which are what the version guards."""
    models = sorted((folder / "models").iterdir())
    with kernels(kernel_set):
        return {
            path.stem: digest(model_outputs(path).tobytes())
            for path in models
            if path.stem not in ("embedder", "whisper", "parakeet")
        }


def picture_part(folder):
    data = base64.b64encode((folder / "picture.png").read_bytes()).decode()
    return {"type": "image_url", "image_url": {"url": "data:image/png;base64," + data}}


def conversation(folder, model, question="why is the sky blue, and what is the weather there?"):
    content = question
    if model.describe()["takes_images"]:
        content = [picture_part(folder), {"type": "text", "text": question}]
    turns = {"system": "the lazy dog", "user": "the quick brown fox. " * 12, "assistant": "jumps"}
    earlier = [{"role": role, "content": text} for role, text in turns.items()]
    return [*earlier, {"role": "user", "content": content}]


def speech_logits(path):
    """The C ABI gives no logits of a speech model, and a random one's text would show little."""
    tokens = WHISPER_TOKENS if path.stem == "whisper" else []
    command = [BUILD / "tests" / "speech_probe", path, "cpu", "1", "100", *map(str, tokens)]
    with open(path.parents[1] / "sound.wav", "rb") as file:
        samples = np.frombuffer(file.read()[44:], "<i2").astype(np.float32) / 32768
    assert len(samples) == sound.RATE
    output = subprocess.run(command, input=samples.tobytes(), stdout=subprocess.PIPE, check=True)
    return np.frombuffer(output.stdout, np.float32)


def model_outputs(path):
    """Every logit of a prompt and of decoding after it, or an embedding model's vectors."""
    if path.stem in ("whisper", "parakeet"):
        return speech_logits(path)
    model = Model(path, "cpu", threads=1)
    if path.stem == "embedder":
        return model.embed(TEXTS).ravel()
    session = Session(model, context=0 if model.describe()["takes_images"] else 512)
    if model.describe()["takes_images"]:
        session.generate(messages=conversation(path.parents[1], model), **GREEDY)
    rows = [session.feed(TOKENS[:-DECODED], len(TOKENS) - DECODED)]
    rows += [session.feed([token]) for token in TOKENS[-DECODED:]]
    return np.concatenate(rows).ravel()


def excerpt(values):
    """Enough values to compare by, from all over them."""
    return [float(f"{value:.5g}") for value in values[:: max(1, len(values) // 200)]]


def model_results(path):
    model = Model(path, "cpu", threads=1)
    described = model.describe()
    keys = ["family", "task", "quant", "parameters", "context_length", "cache_precisions"]
    return {
        "description": {key: described[key] for key in keys},
        "tokens": None if path.stem == "parakeet" else model.tokenize(TEXTS[0]),
        "outputs": excerpt(model_outputs(path)),
    }


def session_contents(path):
    """All of a saved session that is not computed."""
    found = entries(path)
    kept = [name for name in found if name in ("tokens", "notes") or name.startswith("image.")]
    contents = {name: digest(found[name]["data"]) for name in kept}
    return contents | {"tiles": json.loads(found["session"]["data"]).get("tiles", [])}


def restored(path):
    """A session's file is named after its model. Gives the model, the session and its notes."""
    model = Model(path.parents[1] / "models" / f"{path.stem}.sedum", "cpu", threads=1)
    session = Session(model)
    return model, session, session.restore(path)


def session_results(path):
    model, session, notes = restored(path)
    length = len(session)
    logits = session.feed(TOKENS[:3], 3).ravel()
    # With windows or recurrent layers, only a snapshot can serve an edit of the last message.
    model, session, _ = restored(path)
    edited = session.generate(messages=conversation(path.parents[1], model, "and then?"), **GREEDY)
    return {
        "notes": notes,
        "length": length,
        "logits": excerpt(logits),
        "digest": digest(logits.tobytes()),
        "cached_for_an_edit": edited["usage"]["cached_tokens"],
    }


def index_results(folder):
    index = Index(folder / "index", Model(folder / "models" / "embedder.sedum", "cpu", threads=1))
    described = index.ask("describe")
    return {
        "summary": [described[key] for key in ("model", "dimensions", "documents", "passages")],
        "documents": index.ask("list"),
        "searches": {
            f"{mode}: {query}": index.search(query, mode, limit=100)
            for mode in ("hybrid", "vectors", "keywords")
            for query in QUERIES
        },
    }


def calibration_results(folder, max_tokens=10):
    """The router is left to find the calibration in the store."""
    model = Model(folder / "models" / "int4.sedum", "cpu", threads=1)
    router = Router(folder / "store", ANSWER).prepare(model)
    routes = []
    for prompt in PROMPTS:
        messages = [{"role": "user", "content": prompt}]
        reply = router.start(
            Session(model), messages=messages, temperature=0, max_tokens=max_tokens
        )
        route = reply.events()[-1][1]["route"]
        routes.append({key: route[key] for key in ("served_by", "code", "confidence")})
    return routes
