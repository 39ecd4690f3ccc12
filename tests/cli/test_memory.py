"""--memory, --session and --truncate."""

import json
import re
import subprocess

import pytest
from cli.harness import PATIENCE, named_ceiling
from support import library

SAMPLING = ["--temperature", 1, "--seed", 1, "--max-tokens", 8, "--ignore-eos"]


@pytest.fixture(scope="module")
def tiny_embedder_file(tmp_path_factory):
    from support.embedders import write_embedder

    folder = tmp_path_factory.mktemp("embedder")
    write_embedder(folder)
    return library.convert(folder, folder / "embedder.sedum")


def test_a_ceiling_changes_no_token_and_one_too_low_says_what_would_do(sedum, tiny_model):
    least = re.search(
        r"would do is (\d+) MiB", sedum.fails("run", tiny_model, "hi", "--memory", "1M")
    )[1]
    bounded = sedum.json("run", tiny_model, "hi", *SAMPLING, "--memory", f"{least}MiB")
    assert bounded["text"] == sedum.json("run", tiny_model, "hi", *SAMPLING)["text"]
    assert bounded["memory"]["ceiling_bytes"] == int(least) << 20
    memory = sedum.json("info", tiny_model, "--memory", "0.5 GB")["memory"]
    assert memory["private_bytes"] < memory["peak_bytes"] < 2 * memory["least_ceiling_bytes"] < 5e8
    for size in ("lots", "-1G", "12X", "nan"):
        assert "not a size" in sedum.fails("info", tiny_model, f"--memory={size}", status=2)


def test_a_session_file_carries_a_conversation_on(sedum, tiny_model, tmp_path):
    session = ["--session", tmp_path / "chat"]
    first = sedum.json("run", tiny_model, "why", "--system", "be brief", *SAMPLING, *session)
    second = sedum.json("run", tiny_model, "and then", *SAMPLING, *session)
    assert second["usage"]["cached_tokens"] >= first["usage"]["prompt_tokens"]

    roles, texts = (
        ["system", "user", "assistant", "user"],
        ["be brief", "why", first["text"], "and then"],
    )
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    whole = sedum.json(
        "run", tiny_model, "--messages", "-", *SAMPLING, stdin=json.dumps(messages).encode()
    )
    assert (second["text"], second["usage"]["prompt_tokens"]) == (
        whole["text"],
        whole["usage"]["prompt_tokens"],
    )


def test_a_file_that_is_not_a_session_is_left_alone(sedum, tiny_model, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes")
    assert "not a saved session" in sedum.fails("run", tiny_model, "hi", "--session", notes)
    assert notes.read_text() == "my notes"
    assert "absent" in sedum.fails("run", tiny_model, "hi", "--session", tmp_path / "absent/chat")


def test_truncating_says_so(sedum, tiny_model):
    messages = [{"role": role, "content": "0" * 30} for role in ["user", "assistant"] * 3]
    arguments = ["run", tiny_model, "hi", "--messages", "-", "--context", 128, *SAMPLING]
    given = json.dumps(messages).encode()
    assert "holds 128" in sedum.fails(*arguments, stdin=given)
    assert b"messages were left out" in sedum.run(*arguments, "--truncate", stdin=given).stderr


def saved_messages(path):
    return json.loads(library.fetch("session_read_notes", library.string(path)))["messages"]


def test_runs_that_share_a_session_file_take_turns_and_lose_none(sedum, tiny_model, tmp_path):
    (folder := tmp_path / "chats").mkdir()
    sedum.run("run", tiny_model, "0", *SAMPLING, "--session", folder / "chat")
    (folder / "link").symlink_to("chat")
    (folder / "chat.lock").write_text("the user's own")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    runs = [
        sedum.start("run", tiny_model, turn, *SAMPLING, "--session", folder / name, **pipes)
        for turn, name in enumerate(["chat", "link"] * 3, start=1)
    ]
    assert [run.wait(PATIENCE) for run in runs] == [0] * 6
    asked = [message["content"] for message in saved_messages(folder / "chat")[::2]]
    assert sorted(asked) == list("0123456")
    assert sorted(path.name for path in folder.iterdir()) == ["chat", "chat.lock", "link"]


def test_a_session_goes_on_in_a_smaller_context_if_it_may_be_truncated(sedum, tiny_model, tmp_path):
    session = ["--session", tmp_path / "chat", *SAMPLING]
    for turn in range(3):
        sedum.run("run", tiny_model, str(turn) * 60, *session)
    smaller = ["run", tiny_model, "hi", *session, "--context", 128]
    assert "holds 128" in sedum.fails(*smaller)
    assert sedum.json(*smaller, "--truncate")["dropped_messages"] > 0
    assert len(saved_messages(tmp_path / "chat")) == 8


def test_a_private_reply_is_saved_with_its_mark(sedum, tiny_model, tmp_path):
    sedum.run("run", tiny_model, "my PIN", "--private", *SAMPLING, "--session", tmp_path / "chat")
    messages = json.dumps(saved_messages(tmp_path / "chat")).encode()
    assert sedum.json("run", tiny_model, "and", "--messages", "-", *SAMPLING, stdin=messages)[
        "private"
    ]


def test_a_mark_on_one_part_of_a_message_makes_the_session_private(sedum, tiny_model, tmp_path):
    run = ("run", tiny_model, "--messages", "-", *SAMPLING, "--session", tmp_path / "chat")
    marked = [{"role": "user", "content": [{"type": "text", "text": "my PIN", "private": True}]}]
    sedum.run(*run, stdin=json.dumps(marked).encode())
    unmarked = [{"role": "user", "content": "my PIN"}]
    assert sedum.json(*run, stdin=json.dumps(unmarked).encode())["private"]


def test_the_first_ceiling_that_is_named_has_room_for_libcurl(sedum, hub, tiny_model):
    run = ("run", tiny_model, "hi", *SAMPLING, "--private")
    cloud = ("--cloud-url", hub.url)  # Nothing is sent to it.
    sedum.at_least_ceiling(16, *run, *cloud)


def test_a_ceiling_too_low_to_look_a_model_up_names_one_that_is_not(sedum, hub):
    refusal = sedum.fails("pull", "owner/tiny", "--memory", "16M")
    assert not hub.requests
    enough = re.search(r"that needs (\d+) MiB", refusal)[1]
    result = sedum.within(int(enough), "pull", "owner/tiny")
    assert hub.requests
    if result.returncode != 0:
        sedum.run("pull", "owner/tiny", "--memory", f"{named_ceiling(result.stderr)}M")


def test_the_ceiling_that_a_model_is_refused_with_does_for_a_large_document(
    sedum, tiny_embedder_file, tmp_path
):
    (notes := tmp_path / "notes").mkdir()
    (notes / "Long.TXT").write_text("An owl." + " " * 12_000_000 + "It hunts.")
    add = ("index", "add", tmp_path / "index", notes, "--model", tiny_embedder_file, "--json")
    assert json.loads(sedum.at_least_ceiling(12, *add))["added"] == 1


@pytest.mark.parametrize("unit", ["It was the best of times. ", "a", " ", "語", "<|im_end|>"])
@pytest.mark.parametrize("mode", ["--quiet", "--raw", "--truncate"])
def test_a_prompt_of_ten_megabytes_is_refused_within_the_ceiling(sedum, smol_model, unit, mode):
    prompt = unit * (10_000_000 // len(unit.encode()))
    assert "but the context holds" in sedum.within(60, "run", smol_model, mode, stdin=prompt).stderr


@pytest.mark.parametrize("unit", ["It was the best of times. ", "a", "語"])
def test_a_line_of_ten_megabytes_is_embedded_as_its_start_is(sedum, tiny_embedder_file, unit):
    line = unit * (10_000_000 // len(unit.encode()))
    embed = ("embed", tiny_embedder_file, "--truncate")
    vector = sedum.within(40, *embed, stdin=line).stdout
    assert vector == sedum.text(*embed, stdin=line[:5000].encode())


@pytest.mark.parametrize("options", [(), ("--context", 4000), ("--any-json",), ("--logprobs", 5)])
def test_the_first_ceiling_that_is_named_does_for_the_whole_request(sedum, smol_model, options):
    run = ("run", smol_model, "--json", "--max-tokens", 100, "--ignore-eos", *options)
    done = json.loads(sedum.at_least_ceiling(20, *run, stdin="It was the best of times. " * 100))
    assert not done["context_full"]


@pytest.mark.parametrize(
    "too_low, lines, words", [(12, 1, 2000), (12, 3000, 3), (20, 1, 3_000_000)]
)
def test_the_first_ceiling_that_is_named_does_for_any_texts_to_embed(
    sedum, tiny_embedder_file, too_low, lines, words
):
    text = ("so " * words + "\n") * lines
    sedum.at_least_ceiling(too_low, "embed", tiny_embedder_file, "--truncate", stdin=text)


def test_log_probabilities_count_against_the_ceiling(sedum, tiny_model):
    run = ("run", tiny_model, "hi", "--json", "--logprobs", 64, "--ignore-eos", "--max-tokens")
    assert len(json.loads(sedum.within(24, *run, 600).stdout)["logprobs"]) == 600
