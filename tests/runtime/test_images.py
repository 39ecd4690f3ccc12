"""Images in conversations: what is computed again, what is kept, and what is refused."""

import numpy as np
import pytest
from media.pictures import saved
from support import library
from support.library import INVALID_ARGUMENT, UNSUPPORTED, Model, SedumError, Session, convert
from support.raw_images import BGRA, GREY, RGB, RGBA, RawImage
from support.vision_models import VISION_MODELS, image_part, message, picture, write_vision_model

GREEDY = {"temperature": 0, "max_tokens": 6, "ignore_eos": True, "top_logprobs": 3}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folders = {family: tmp_path_factory.mktemp(family) for family in VISION_MODELS}
    for family, folder in folders.items():
        write_vision_model(folder, family)
    return {family: convert(folder, folder / "model.sedum") for family, folder in folders.items()}


@pytest.fixture(params=VISION_MODELS)
def path(request, paths):
    return paths[request.param]


@pytest.fixture
def model(paths):
    return Model(paths["smolvlm"])


def answer(session, *messages, **options):
    """Gives the log-probabilities, which show any change in what was seen, and the usage."""
    events = session.start(messages=messages, **GREEDY, **options).events()
    return [event for kind, event in events if kind == library.LOGPROBS], events[-1][1]["usage"]


def afresh(path, *messages):
    return answer(Session(Model(path)), *messages)[0]


def test_another_image_of_the_same_size_is_not_taken_from_the_cache(path):
    session = Session(Model(path))
    first, second = (message("see ", picture(90, 70, seed), "what?") for seed in (1, 2))
    before, _ = answer(session, first)
    after, _ = answer(session, second)
    assert before != after == afresh(path, second)


def test_an_image_is_encoded_once(path):
    model = Model(path)
    session = Session(model)
    turns = [message(picture(90, 70), "what?")]
    _, first = answer(session, *turns)
    tiles = model.describe()["encoded_tiles"]
    assert tiles > 0

    turns += [message("a fox", role="assistant"), message("is it ", picture(90, 70), "?")]
    later, usage = answer(session, *turns)
    assert usage["cached_tokens"] >= first["prompt_tokens"] - 12
    answer(Session(model), message("elsewhere", picture(90, 70)))
    assert model.describe()["encoded_tiles"] == tiles
    assert later == afresh(path, *turns)

    library.trim()
    answer(Session(model), message("once more", picture(90, 70)))
    assert model.describe()["encoded_tiles"] == 2 * tiles


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_saved_session_brings_its_images(path, backend, tmp_path):
    def seen_by(session):
        asked = message(picture(90, 70), "or", picture(30, 30, 1))
        session.generate(messages=[asked], max_tokens=0)
        return session

    seen_by(Session(Model(path))).save(tmp_path / "saved")

    # Another back end cannot use the saved state, and must look at the images again.
    model = Model(path, backend)
    restored = Session(model)
    restored.restore(tmp_path / "saved")
    assert np.array_equal(restored.feed([7]), seen_by(Session(Model(path, backend))).feed([7]))
    assert (model.describe()["encoded_tiles"] > 0) == (backend == "reference")


def test_a_session_can_be_cut_inside_an_image(path, tmp_path):
    session = Session(Model(path))
    asked = message(picture(90, 70), "what?")
    expected, usage = answer(session, asked)
    for length in range(usage["prompt_tokens"], 0, -7):
        session.truncate(length)
        session.save(tmp_path / "saved")
        session.restore(tmp_path / "saved")
        assert np.isfinite(session.feed([7])).all()
        assert answer(session, asked)[0] == expected


def test_raw_pixels_are_seen_as_their_file_is(model):
    source = picture(50, 40)
    expected, _ = answer(Session(model), message(source))
    padded = np.full((40, 64, 4), 255, np.uint8)
    padded[:, :50, :3] = np.array(source)[..., ::-1]
    for image in (RawImage(np.array(source), 50, RGB), RawImage(padded, 50, BGRA)):
        asked = {"role": "user", "content": [image_part(image.url)]}
        assert answer(Session(model), asked)[0] == expected

    gone = {"role": "user", "content": [image_part(RawImage(padded, 9, GREY).url)]}
    with pytest.raises(SedumError, match="names no image"):
        answer(Session(model), gone)
    with pytest.raises(SedumError, match="stride of 256 bytes is less than a row's 260"):
        RawImage(padded, 65, RGBA)


def test_text_that_spells_an_images_markup_stays_text(model):
    spelled = "<image><fake_token_around_image>"
    [token, _] = model.tokenize(spelled)
    plain, quoted = (
        model.render(messages=[message(text, picture(30, 30))])["tokens"] for text in ("", spelled)
    )
    assert plain.count(token) == quoted.count(token) > 0


def test_penalties_guesses_and_tools_work_beside_images(model):
    asked = message(picture(30, 30), "the dog the dog the dog", picture(30, 30))
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    options = {"repetition_penalty": 1.2, "tools": tools}
    guessed, _ = answer(Session(model), asked, **options)
    assert guessed == answer(Session(model), asked, speculate=False, **options)[0]
    assert model.describe()["encoded_tiles"] == 10


def test_old_turns_are_dropped_with_their_images(model):
    turns = []
    for seed in range(4):
        turns += [message(picture(30, 30, seed)), message("a fox", role="assistant")]
    context = len(model.render(messages=turns[4:-1])["tokens"]) + 20
    kept, _ = answer(Session(model, context=context), *turns[:-1], truncation="auto")
    assert model.describe()["encoded_tiles"] == 20
    assert kept == answer(Session(model), *turns[4:-1])[0]


def test_an_image_that_is_too_much_for_the_ceiling_is_refused(model):
    # A baseline JPEG is decoded a row at a time, and a progressive one all at once.
    photo = picture(40, 30).resize((4000, 3000))
    fits, large = (message(saved(photo, "JPEG", progressive=flag)) for flag in (False, True))
    expected, _ = answer(Session(model), fits)
    library.trim()
    library.set_ceiling(40 << 20)
    try:
        with pytest.raises(SedumError, match="ceiling of 40 MiB is too low"):
            answer(Session(model), large)
        library.trim()
        assert answer(Session(model), fits)[0] == expected
    finally:
        library.set_ceiling(0)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ([image_part("https://example.com/a.png")], "fetches no address"),
        ([image_part("data:image/png;base64,@@")], "not valid base64"),
        ([{"type": "image_url", "image_url": 3}], "an image needs"),
        ([image_part(picture(1, 1))] * 257, "up to 256 images"),
        ([image_part(picture(1, 1)), {"type": "text"}], 'needs a string "text"'),
    ],
)
def test_bad_images_are_refused(model, content, named):
    with pytest.raises(SedumError, match=named) as refusal:
        answer(Session(model), {"role": "user", "content": content})
    assert refusal.value.kind == INVALID_ARGUMENT


def test_a_damaged_image_leaves_the_session_usable(model):
    session = Session(model)
    whole = message(picture(60, 60), "what?")
    url = whole["content"][0]["image_url"]["url"]
    with pytest.raises(SedumError, match="PNG"):
        answer(session, {"role": "user", "content": [image_part(url[: 22 + 400])]})
    with pytest.raises(SedumError, match="outside the model's vocabulary"):
        session.feed([-1])
    assert answer(session, whole)[0] == answer(Session(model), whole)[0]


def test_a_text_model_refuses_images(tiny_model):
    with pytest.raises(SedumError, match="image_url") as refusal:
        answer(Session(Model(tiny_model)), message(picture(9, 9)))
    assert refusal.value.kind == UNSUPPORTED
