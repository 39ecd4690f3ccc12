"""`run --image` and `/image`."""

import json
import subprocess

import pytest
from cli.test_chat import GREEDY, ask, essence, say
from media.pictures import noise, smooth
from PIL import Image
from support.vision_models import message, picture, write_vision_model

RUN = (*GREEDY, "--logprobs", 0)


@pytest.fixture(scope="module")
def seer(sedum_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seer")
    write_vision_model(folder)
    path = folder / "seer.sedum"
    subprocess.run([sedum_binary, "convert", folder, "--quant", "int8", "-o", path], check=True)
    return path


@pytest.fixture
def photos(tmp_path):
    """Two of one size. The second is not what its name says."""
    paths = tmp_path / "my photo.JPG", tmp_path / "图.png"
    picture(40, 30, seed=1).save(paths[0], "JPEG")
    picture(40, 30, seed=2).save(paths[1], "WEBP")
    return paths


@pytest.fixture
def reply_to(sedum, seer):
    def run(*messages):
        given = json.dumps(messages).encode()
        return essence(sedum.json("run", seer, *RUN, "--messages", "-", stdin=given))

    return run


def test_pictures_go_before_the_prompt_in_order(sedum, seer, photos, reply_to):
    first, second = (path.read_bytes() for path in photos)
    result = sedum.json("run", seer, *RUN, "--image", photos[0], "--image", photos[1], "which?")
    assert essence(result) == reply_to(message(first, second, "which?"))
    assert essence(result) != reply_to(message(second, first, "which?"))


def test_a_saved_conversation_outlives_its_picture(sedum, seer, photos, reply_to, tmp_path):
    run = ("run", seer, *RUN, "--session", tmp_path / "chat")
    opening = message(photos[0].read_bytes(), "what?")
    first = sedum.json(*run, "what?", "--image", photos[0])
    photos[0].unlink()
    second = sedum.json(*run, "why?")
    assert second["usage"]["cached_tokens"] >= first["usage"]["prompt_tokens"]
    answer = message(first["text"], role="assistant")
    assert essence(second) == reply_to(opening, answer, message("why?"))


def test_a_chat_takes_a_file_that_is_dropped_on_it(terminal, seer, photos, reply_to):
    expected = reply_to(message(photos[0].read_bytes(), "what?"))
    screen = terminal("run", seer, *RUN, "--json", "--image", photos[0])
    assert essence(ask(screen, "what?")) == expected
    for typed in (f"'{photos[0]}' ", str(photos[0]).replace(" ", "\\ ")):
        say(screen, f"/image {photos[1]}")
        say(screen, "/clear")
        say(screen, "/image nowhere.png")
        screen.expect("cannot open nowhere.png")
        say(screen, f"/image {typed}")
        assert essence(ask(screen, "what?")) == expected


def test_what_cannot_be_seen_is_named(sedum, terminal, seer, tiny_model, photos, tmp_path):
    (tmp_path / "notes.png").write_text("not a picture")
    for name in ("notes.png", "absent.png", ""):
        assert str(tmp_path / name) in sedum.fails("run", seer, "what?", "--image", tmp_path / name)
    assert "prompt is empty" in sedum.fails("run", seer, "--image", photos[0], status=2)
    assert "takes no images" in sedum.fails("run", tiny_model, "what?", "--image", photos[0])
    screen = terminal("run", tiny_model)
    say(screen, f"/image {photos[0]}")
    screen.expect("takes no images")


def test_info_and_bench_know_that_it_sees(sedum, seer):
    assert "chat, with images" in sedum.text("info", seer)
    assert b"for text alone" in sedum.run("bench", seer, "-p", 8, "-n", 2, "-r", 1).stderr


LARGE_PICTURES = {
    "huge.jpg": lambda path: Image.new("L", (12000, 9000), 99).save(path),
    "turned.jpg": lambda path: smooth().resize((4000, 3000)).save(path, exif=turned()),
    "progressive.jpg": lambda path: smooth().resize((3000, 2000)).save(path, progressive=True),
    "noise.png": lambda path: noise(2000, 1500).save(path, compress_level=0),
    "photo.webp": lambda path: smooth().resize((2000, 1500)).save(path, method=0),
}


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


@pytest.mark.parametrize("name", LARGE_PICTURES)
def test_a_large_picture_keeps_to_the_ceiling(sedum, seer, tmp_path, name):
    LARGE_PICTURES[name](tmp_path / name)
    run = ("run", seer, "--image", tmp_path / name, "--max-tokens", 1, "what?")
    if sedum.within(40, *run).returncode != 0:
        assert name not in ("huge.jpg", "turned.jpg", "noise.png")
        sedum.at_least_ceiling(40, *run)
