"""Word error rates on real speech, against Transformers. `scripts/test speech` runs these."""

import csv
import os
import types
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from speech import oracle, sound
from speech.hearing import Listener, transcribe
from support import library
from support.downloads import download
from support.library import PARTIAL, SEGMENT
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

MODELS = {"whisper-base": "openai/whisper-base", "parakeet": "nvidia/parakeet-ctc-0.6b"}
normalise = EnglishTextNormalizer({})


def error_rate(expected, actual):
    pairs = [
        (normalise(a).split(), normalise(b).split()) for a, b in zip(expected, actual, strict=True)
    ]
    return 100 * sum(sound.edits(*pair) for pair in pairs) / sum(len(a) for a, _ in pairs)


@pytest.fixture(scope="module")
def corpus():
    index = Path(os.environ.get("SEDUM_DATA_DIR", "")) / "speech" / "transcripts.tsv"
    if not index.exists():
        pytest.skip("SEDUM_DATA_DIR has no speech/transcripts.tsv")
    rows = list(csv.DictReader(index.read_text().splitlines(), delimiter="\t"))
    files = [index.parent / row["file"] for row in rows]
    return types.SimpleNamespace(
        files=files,
        sounds=[sound.read(file) for file in files],
        texts=[row["text"] for row in rows],
    )


@pytest.fixture(scope="module", params=MODELS)
def real(request, corpus, tmp_path_factory):
    is_whisper = request.param != "parakeet"
    folder = download(MODELS[request.param]) if is_whisper else download(MODELS["parakeet"], ())
    kind = (
        transformers.WhisperForConditionalGeneration if is_whisper else transformers.ParakeetForCTC
    )
    files = tmp_path_factory.mktemp("real")

    def converted(quant):
        if not (path := files / f"{quant}.sedum").exists():
            library.convert(folder, path, quant)
        return path

    return types.SimpleNamespace(
        name=request.param,
        model=kind.from_pretrained(folder, dtype=torch.float32),
        tokenizer=transformers.AutoTokenizer.from_pretrained(folder),
        converted=converted,
    )


def final_text(events):
    return " ".join(data["text"] for kind, data in events if kind == SEGMENT)


def whole_texts(path, files, **request):
    model = library.Model(path)
    return [final_text(transcribe(model, file.read_bytes(), **request).events()) for file in files]


def test_f32_is_transformers(real, corpus):
    samples, tokens = corpus.sounds[0], [50258, 50259, 50359, 50363] * oracle.is_whisper(real.model)
    path = real.converted("f32")
    features = np.abs(
        oracle.probe(path, samples, step=0) - oracle.features(real.model, samples).ravel()
    ).max()
    logits = np.abs(
        oracle.probe(path, samples, tokens) - oracle.logits(real.model, samples, tokens).ravel()
    ).max()
    path.unlink()
    print(f"\n{real.name}: features differ by {features:.1e}, and logits by {logits:.1e}")
    assert features < 1e-3 and logits < 5e-3


def test_rounding_changes_few_words(real, corpus):
    expected = [
        real.tokenizer.batch_decode(
            real.model.generate(**oracle.inputs(real.model, samples)), skip_special_tokens=True
        )[0]
        for samples in corpus.sounds
    ]
    exact = error_rate(corpus.texts, expected)
    for quant in ("int8", "int4"):
        texts = whole_texts(real.converted(quant), corpus.files)
        rate, changed = error_rate(corpus.texts, texts), error_rate(expected, texts)
        print(f"\n{real.name} {quant}: {rate:.2f}% against {exact:.2f}%; {changed:.2f}% differ")
        if quant == "int8" or real.name == "parakeet":
            assert rate < exact + 1 and changed <= 2


def test_timestamps_skip_no_sentence(whisper_tiny, corpus, tmp_path):
    path = sound.write(tmp_path / "a.wav", *(p for s in corpus.sounds for p in (s, sound.noise(3))))
    plain, timed = (whole_texts(whisper_tiny, [path], timestamps=t)[0] for t in (False, True))
    # The model itself garbles 2 or 3% more when it is timed. Skipping sentences loses 6 to 9%.
    assert len(timed.split()) > 0.95 * len(plain.split())


def test_long_and_live_sound_lose_little(real, corpus, tmp_path):
    path = real.converted("int4" if real.name == "parakeet" else "int8")  # Their defaults.
    whole = error_rate(corpus.texts, whole_texts(path, corpus.files))
    joined = sound.write(tmp_path / "all.wav", *corpus.sounds)
    long = [
        error_rate([" ".join(corpus.texts)], whole_texts(path, [joined], timestamps=timed))
        for timed in (False, True)
    ]

    model, finals, partials = library.Model(path), [], []
    for samples in corpus.sounds:
        # Partial texts of Whisper are whole hearings, and would only take long.
        events = Listener(model, partials=real.name == "parakeet").play(samples, 5120)
        finals.append(final_text(events))
        # What was shown just before each final text replaced it.
        partials.append(
            " ".join(
                shown["text"]
                for (kind, shown), (then, _) in zip(events, events[1:], strict=False)
                if (kind, then) == (PARTIAL, SEGMENT)
            )
        )
    live = error_rate(corpus.texts, finals)
    print(
        f"\n{real.name}: files {whole:.2f}%, live {live:.2f}%, "
        f"joined {long[0]:.2f}%, with timestamps {long[1]:.2f}%"
    )
    if any(partials):
        print(f"{real.name}: last partial texts {error_rate(corpus.texts, partials):.2f}%")
    assert live < whole + 2 and max(long) < whole + 4
