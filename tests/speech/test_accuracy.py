"""Word error rates on real speech, against Transformers. `scripts/test speech` runs these."""

import functools
import hashlib
import os
import re
import types
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from speech import long_recordings, oracle, sound, transducers, word_times
from speech.speech_api import Listener, transcribe
from support import library
from support.downloads import default_quant, download
from support.library import DONE, PARTIAL, SEGMENT
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

MODELS = {
    "whisper-base": "openai/whisper-base",
    "parakeet": "nvidia/parakeet-ctc-0.6b",
    "parakeet-tdt": "nvidia/parakeet-tdt-0.6b-v3",
}
KINDS = {
    "whisper-base": transformers.WhisperForConditionalGeneration,
    "parakeet": transformers.ParakeetForCTC,
    "parakeet-tdt": transformers.ParakeetForTDT,
}
normalise = EnglishTextNormalizer({})


def error_rate(expected, actual):
    pairs = [
        (normalise(a).split(), normalise(b).split()) for a, b in zip(expected, actual, strict=True)
    ]
    return 100 * sum(sound.edits(*pair) for pair in pairs) / sum(len(a) for a, _ in pairs)


@pytest.fixture(scope="module")
def corpus():
    utterances = long_recordings.read_corpus()
    return types.SimpleNamespace(
        utterances=utterances,
        files=[one.file for one in utterances],
        sounds=[one.samples for one in utterances],
        texts=[one.text for one in utterances],
    )


@pytest.fixture(scope="module", params=MODELS)
def real(request, corpus, tmp_path_factory):
    name = MODELS[request.param]
    folder = download(name, ()) if request.param == "parakeet" else download(name)
    files = tmp_path_factory.mktemp("real")

    def converted(quant):
        if not (path := files / f"{quant}.sedum").exists():
            library.convert(folder, path, quant)
        return path

    model = KINDS[request.param].from_pretrained(folder, dtype=torch.float32)
    tokens = functools.cache(lambda data: transducers.tokens(model, np.frombuffer(data, "f4")))
    return types.SimpleNamespace(
        name=request.param,
        model=model,
        tokens=lambda samples: tokens(samples.tobytes()),
        tokenizer=transformers.AutoTokenizer.from_pretrained(folder),
        default_quant=default_quant(MODELS[request.param]),
        converted=converted,
    )


def final_text(events):
    return " ".join(data["text"] for kind, data in events if kind == SEGMENT)


def whole_texts(path, files, **request):
    model = library.Model(path)
    return [final_text(transcribe(model, file.read_bytes(), **request).events()) for file in files]


def expected_text(real, samples):
    if real.name == "parakeet-tdt":
        return real.tokenizer.decode(
            [token for token, _ in real.tokens(samples)], group_tokens=False
        )
    tokens = real.model.generate(**oracle.inputs(real.model, samples))
    return real.tokenizer.batch_decode(tokens, skip_special_tokens=True)[0]


def test_f32_matches_transformers(real, corpus):
    if real.name == "parakeet-tdt":
        path = real.converted("f32")
        for samples in corpus.sounds:
            assert transducers.probe(path, samples, "tokens") == real.tokens(samples)
        return path.unlink()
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


def test_quantisation_changes_few_words(real, corpus):
    expected = [expected_text(real, samples) for samples in corpus.sounds]
    exact = error_rate(corpus.texts, expected)
    for quant in ("int8", "int4"):
        texts = whole_texts(real.converted(quant), corpus.files)
        rate, changed = error_rate(corpus.texts, texts), error_rate(expected, texts)
        print(f"\n{real.name} {quant}: {rate:.2f}% against {exact:.2f}%; {changed:.2f}% differ")
        if quant == "int8" or real.name != "whisper-base":
            assert rate < exact + (0.5 if real.name == "parakeet-tdt" else 1) and changed <= 2


@pytest.mark.parametrize("real", ["parakeet", "parakeet-tdt"], indirect=True)
def test_listed_words_are_found_and_others_are_left_alone(real, corpus):
    """The list has the words that the model gets wrong, as a user's would after a while."""
    path = real.converted(real.default_quant)
    plain = whole_texts(path, corpus.files)

    def missed(texts):
        pairs = zip(corpus.texts, map(sound.words_of, texts), strict=True)
        return [
            w for said, got in pairs for w in sound.words_of(said) if w not in got and len(w) > 5
        ]

    before = missed(plain)
    after = missed(whole_texts(path, corpus.files, prompt=", ".join(before)))
    unsaid = (
        "Saoirse, Wojciech, Lindqvist, Priyanka, Postgres, Metformin, Jellyfin, Revolut, Xiaomi"
    )
    others = whole_texts(path, corpus.files, prompt=unsaid)
    print(f"\n{real.name}: {len(before)} long words are missed, and {len(after)} when listed")
    assert len(after) <= len(before) / 2 and others == plain


@pytest.mark.parametrize("real", ["parakeet-tdt"], indirect=True)
def test_leading_silence_loses_no_words(real, corpus, tmp_path):
    paths = [
        sound.write(tmp_path / f"{step}.wav", sound.noise(0.04 * step), corpus.sounds[0])
        for step in range(26)
    ]
    texts = whole_texts(real.converted(real.default_quant), paths)
    assert max(error_rate(corpus.texts[:1], [text]) for text in texts) < 10


@pytest.mark.parametrize("real", ["parakeet-tdt"], indirect=True)
def test_languages_keep_their_punctuation_and_their_alphabets(real, tmp_path):
    model = library.Model(real.converted(real.default_quant))
    said = "Guten Morgen. Das Wetter ist heute sehr schön, und wir gehen in die Stadt."
    german = done_of(model, sound.speak(tmp_path / "de.wav", said, "de"))["text"]
    assert sound.says(german, said) and "Wetter" in german and german.endswith(".")
    russian = sound.speak(tmp_path / "ru.wav", "Сегодня очень хорошая погода.", "ru")
    assert "погода" in done_of(model, russian)["text"]
    assert not re.search("[а-я]", done_of(model, russian, language="pl")["text"])
    with pytest.raises(library.SedumError, match="not among"):
        done_of(model, russian, language="ja")


@pytest.mark.parametrize("real", ["parakeet-tdt"], indirect=True)
def test_a_complete_utterance_ends_sooner_however_its_sound_arrives(real, tmp_path):
    model = library.Model(real.converted(real.default_quant))

    def wait_after(text, chunk=320, **request):
        said = sound.read(sound.speak(tmp_path / "a.wav", text))
        said = said[: np.flatnonzero(np.abs(said) > 0.02)[-1]]
        heard = np.concatenate([sound.noise(4), said, sound.noise(2)])
        heard += sound.noise(20, 0.001)[: len(heard)]
        events = Listener(model, partials=False, **request).play(heard, chunk)
        (segment,) = (data for kind, data in events if kind == SEGMENT)
        return segment.pop("audio_ms") / 1000 - 4 - len(said) / sound.RATE, segment

    question = "What is the weather like tomorrow?"
    wait, segment = wait_after(question)
    assert wait < 0.4 and wait_after(question, 16000)[1] == segment
    assert wait_after("Please remind me to call the")[0] > 0.8
    assert 1.5 < wait_after(question, pause=1.5)[0] < 1.8


@pytest.mark.parametrize("real", ["parakeet-tdt"], indirect=True)
def test_a_breath_after_an_early_ending_is_not_a_word(real, corpus):
    model = library.Model(real.converted(real.default_quant))
    (said,) = (
        samples
        for path, samples in zip(corpus.files, corpus.sounds, strict=True)
        if "1998-15444-0003" in str(path)
    )
    heard = np.concatenate([said, np.zeros(2 * sound.RATE, said.dtype)])

    def last_word(**request):
        events = Listener(model, partials=False, **request).play(heard, 5120)
        return sound.words_of([data for kind, data in events if kind == SEGMENT][-1]["text"])[-1]

    assert last_word() == last_word(pause=0.8)


def test_timestamps_skip_no_sentence(whisper_tiny, corpus, tmp_path):
    path = sound.write(tmp_path / "a.wav", *(p for s in corpus.sounds for p in (s, sound.noise(3))))
    plain, timed = (whole_texts(whisper_tiny, [path], timestamps=t)[0] for t in (False, True))
    # The model itself garbles 2 or 3% more when it is timed. Skipping sentences loses 6 to 9%.
    assert len(timed.split()) > 0.95 * len(plain.split())


def test_long_and_live_sound_lose_little(real, corpus, tmp_path):
    path = real.converted(real.default_quant)
    whole = error_rate(corpus.texts, whole_texts(path, corpus.files))
    joined = sound.write(tmp_path / "all.wav", *corpus.sounds)
    long = [
        error_rate([" ".join(corpus.texts)], whole_texts(path, [joined], timestamps=timed))
        for timed in (False, True)
    ]

    model, finals, partials = library.Model(path), [], []
    for samples in corpus.sounds:
        # Each partial text of Whisper is a full transcription, which would only add time.
        events = Listener(model, partials=real.name != "whisper-base").play(samples, 5120)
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


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    path = tmp_path_factory.mktemp("base") / "base.sedum"
    library.convert(download(MODELS["whisper-base"]), path, default_quant(MODELS["whisper-base"]))
    return library.Model(path)


@pytest.fixture(scope="module")
def transformers_text(pytestconfig):
    """whisper-base's text of a short sound. Each takes seconds, so pytest's cache keeps them."""
    folder = download(MODELS["whisper-base"])
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        folder, dtype=torch.float32
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def text_of(samples):
        key = f"whisper-base/{transformers.__version__}/{hashlib.sha256(samples).hexdigest()}"
        if (text := pytestconfig.cache.get(key, None)) is None:
            tokens = model.generate(**oracle.inputs(model, samples))
            text = tokenizer.batch_decode(tokens, skip_special_tokens=True)[0]
            pytestconfig.cache.set(key, text)
        return text

    return text_of


def done_of(model, path, **request):
    kind, done = transcribe(model, path.read_bytes(), **request).events()[-1]
    assert kind == DONE
    return done


def test_whispers_word_times_are_near_those_of_transformers(base, corpus):
    folder = download(MODELS["whisper-base"])
    errors = word_times.errors(base, folder, corpus.sounds[::2])
    median, slow = np.percentile(errors, [50, 90])
    print(
        f"\nwhisper-base: {len(errors)} times differ by {median:.3f} s, and a tenth by {slow:.3f}"
    )
    assert len(errors) > 600 and median <= 0.1


@pytest.mark.parametrize("condition", long_recordings.CONDITIONS)
def test_twenty_minutes_lose_no_run_of_words(base, transformers_text, corpus, tmp_path, condition):
    """SEDUM_SPEECH_SEED gives other orders and gaps."""
    seed = [
        int(os.environ.get("SEDUM_SPEECH_SEED", 0)),
        long_recordings.CONDITIONS.index(condition),
    ]
    turns = list(long_recordings.alternating_speakers(corpus.utterances, 20 * 60, seed))
    path = sound.write(
        tmp_path / "a.wav", long_recordings.record(turns, condition, corpus.utterances)
    )
    done = done_of(base, path)

    texts = [one.text for one, _ in turns]
    alone = [long_recordings.record([(one, 0)], condition, corpus.utterances) for one, _ in turns]
    reference = error_rate(texts, [transformers_text(samples) for samples in alone])
    rate = error_rate([" ".join(texts)], [done["text"]])
    runs = long_recordings.lost_runs(
        normalise(" ".join(texts)).split(), normalise(done["text"]).split()
    )
    print(
        f"\n{condition}: {rate:.2f}% against {reference:.2f}%; the longest lost runs are "
        f"{sorted(runs)[-3:]}; untranscribed: {done['untranscribed']}"
    )
    assert max(runs)[0] <= 4 and rate <= reference + 2


@pytest.mark.parametrize("timestamps", [False, True])
@pytest.mark.parametrize(
    ("name", "passages"),
    [
        ("hum.wav", ["fellow americans ask not what your country", "you can do for your country"]),
        ("lost-ending.flac", ["folks are all sleeping", "a little too much of"]),
        ("quiet.mp3", ["egyptian background", "best of all", "lady heard him", "wait no longer"]),
        ("mixed.mp3", ["ask not what your country", "do for your country", "dominio público"]),
    ],
)
def test_hard_recordings_are_transcribed_whole(base, name, passages, timestamps):
    path = Path(os.environ.get("SEDUM_DATA_DIR", "")) / "faults" / name
    if not path.exists():
        pytest.skip(f"SEDUM_DATA_DIR has no faults/{name}")
    done = done_of(base, path, timestamps=timestamps)
    words = " ".join(sound.words_of(done["text"]))
    assert [words.count(passage) for passage in passages] == [1] * len(passages), words
    assert done["untranscribed"] == []


def test_opposed_channels_and_hum_are_transcribed_live_and_from_a_file(real, corpus, tmp_path):
    model = library.Model(real.converted(real.default_quant))
    samples, text = corpus.sounds[3] / 4, corpus.texts[3]
    samples = samples + sound.hum(30, samples.std() * 10**0.5)[: len(samples)]
    mono = sound.write(tmp_path / "a.wav", samples)
    sound.ffmpeg(mono, "-af", sound.OPPOSED, to=(path := tmp_path / "a.flac"))
    assert sound.says(done_of(model, path)["text"], text)
    listener = Listener(model, channels=2, partials=False)
    assert sound.says(final_text(listener.play(np.stack([samples, -samples], 1), 5120)), text)


@pytest.mark.parametrize("seed", range(3))
def test_music_gives_no_text(base, tmp_path, seed):
    assert done_of(base, sound.write(tmp_path / "a.wav", sound.music(20, seed)))["text"] == ""
