"""Runs every program in examples/ as its opening comment says to, mostly on real models."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cli.harness import PATIENCE
from server.client import Server, chat
from server.mock_cloud import MockCloud
from speech import sound
from support.downloads import download_all
from support.system import LIBRARY_NAME

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(sedum, sedum_binary, tmp_path):
    """Runs one by its file's name, with the store of the `sedum` fixture, and gives the process."""
    build = sedum_binary.parent
    environment = sedum.environment | {
        "PYTHONPATH": str(ROOT / "sdk/python"),
        "SEDUM_LIBRARY": str(build / LIBRARY_NAME),
        "SEDUM_CLOUD_API_KEY": "mock-key",
    }

    def command(source):
        if source.suffix == ".py":
            return [sys.executable, source]
        if source.suffix == ".sh":
            return [source]
        program = tmp_path / source.stem
        if not program.exists():
            compiler = ["cc", "-std=c99"] if source.suffix == ".c" else ["c++", "-std=c++20"]
            flags = ["-O0", "-Wall", "-Werror", "-I", ROOT / "include", "-o", program]
            linking = ["-L", build, "-lsedum", f"-Wl,-rpath,{build}"]
            subprocess.run([*compiler, source, *flags, *linking], check=True)
        return [program]

    def run(name, *arguments, stdin=b"", status=0):
        """`stdin` is bytes, or an open file."""
        done = subprocess.run(
            [*command(EXAMPLES / name), *map(str, arguments)],
            env=environment,
            **{"input" if isinstance(stdin, bytes) else "stdin": stdin},
            capture_output=True,
            timeout=PATIENCE,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stderr
        return done

    return run


def words(text):
    return set(re.findall(r"[a-z]+", text.lower()))


def test_every_example_is_run_here_and_listed_in_its_readme():
    tests, listing = Path(__file__).read_text(), (EXAMPLES / "README.md").read_text()
    names = {path.name for path in EXAMPLES.glob("*.*")} - {"README.md"}
    assert names == set(re.findall(r'example\(\s*"([\w.]+)"', tests))
    assert all(f"]({name})" in listing for name in names)


def test_the_c_program_says_what_the_command_says(example, sedum, smol_model):
    assert example("hello.c", smol_model).stdout + "\n" == sedum.text("run", smol_model, "Hello!")
    assert "missing.sedum" in example("hello.c", "missing.sedum", status=1).stderr


def test_the_c_program_on_jobs_says_what_the_command_says(example, sedum, smol_model):
    expected = sedum.text("run", smol_model, "What is the capital of France?", "--temperature", 0)
    with smol_model.open("rb") as file:
        assert example("job.c", stdin=file).stdout + "\n" == expected
    assert "descriptor" in example("job.c", stdin=b"no model", status=1).stderr


def test_a_chat_remembers_and_reuses_its_first_turn(example, smol_model):
    questions = b"Hello! My name is Ada.\nWhat is my name?\n"
    output = example("chat.py", smol_model, stdin=questions).stdout
    assert "Ada" in output.split("cached]")[1]
    first, second = re.findall(r"\[(\d+) of (\d+) prompt tokens", output)
    assert int(first[0]) == 0 < int(first[1]) < int(second[0])


def test_the_assistant_runs_the_call_that_the_model_makes(example, smol_model):
    output = example("assistant.py", smol_model, "Set a timer for 10 minutes.").stdout
    assert output == "The timer will ring in 10 minutes.\n"


def test_a_booking_is_extracted(example, smol_model):
    message = "A table for 4 on Friday, please. The name is Ada."
    booking = json.loads(example("extract.py", smol_model, message).stdout)
    assert list(booking) == ["name", "guests", "day"]
    assert 1 <= booking["guests"] <= 12 and booking["day"] == "Friday"


def test_a_voice_note_gets_its_text_and_a_title(example, whisper_tiny, smol_model, spoken):
    output = example("voice_note.py", whisper_tiny, smol_model, spoken).stdout
    segments, title = output.split("Title:")
    assert re.match(r"\[ +\d\.\d s\] ", segments)
    assert {"ask", "country"} <= words(segments) and words(title)


def test_dictation_ends_with_the_final_text(example, whisper_tiny, spoken):
    samples = sound.as_s16(sound.read(spoken))
    last = example("dictation.py", whisper_tiny, stdin=samples).stdout.splitlines()[-1]
    assert last.startswith("final: ") and "country" in words(last)


def test_the_voice_assistant_answers_each_command(example, whisper_tiny, smol_model, tmp_path):
    said = [
        sound.read(sound.speak(tmp_path / "a.wav", text))
        for text in ("Set a timer for ten minutes.", "What is the capital of France?")
    ]
    samples = b"".join(sound.as_s16(part) + sound.as_s16(sound.noise(2)) for part in said)
    output = example("voice_assistant.py", whisper_tiny, smol_model, stdin=samples).stdout
    commands = re.findall(r"^You: (.*)\nAssistant: \S", output, re.M)
    assert (
        len(commands) == 2 and "minutes" in words(commands[0]) and "capital" in words(commands[1])
    )


def test_a_question_is_answered_from_the_right_note(example, sedum, smol_model, tmp_path):
    notes = tmp_path.resolve() / "notes"
    notes.mkdir()
    (notes / "tea.md").write_text("Steep green tea for seven minutes.\n")
    (notes / "owls.txt").write_text("An owl hunts at night.\n")
    minilm = download_all("sentence-transformers/all-MiniLM-L6-v2")
    question = "How long do I steep green tea?"
    index = tmp_path / "index"
    output = example("documents.py", minilm, smol_model, index, notes, question).stdout
    options = "--index", index, "--index-model", minilm, "--passages", 2, "--max-tokens", 100
    answer = sedum.json("run", smol_model, question, *options)["text"]
    sources = f"[1] {notes / 'tea.md'}, line 1\n[2] {notes / 'owls.txt'}, line 1\n"
    assert output == f"2 added, 0 updated, 0 unchanged\n{answer}\n{sources}"


def test_the_cloud_gets_a_redacted_question_and_only_with_consent(
    example, sedum, smol_model, tmp_path
):
    # Fitting the default probe is slow. This one has seen little, but knows the question below.
    lines = [
        {"prompt": f"Prove theorem {number} and mail it to ann@example.com", "needs_cloud": True}
        if number % 2
        else {"prompt": f"Hello {number}!", "needs_cloud": False}
        for number in range(20)
    ]
    data = tmp_path / "examples.jsonl"
    data.write_text("".join(json.dumps(line) + "\n" for line in lines))
    sedum.run("calibrate", smol_model, "--data", data, "--max-tokens", 1)

    with MockCloud() as cloud:
        arguments = smol_model, cloud.url, "big", lines[1]["prompt"]
        refused = example("cloud.py", *arguments, stdin=b"n\n").stdout
        assert refused.endswith("[served by the device: no_consent]\n") and not cloud.bodies
        allowed = example("cloud.py", *arguments, stdin=b"y\n").stdout
        assert "[served by the cloud: " in allowed
        (body,) = cloud.bodies
    assert b"[EMAIL_1]" in body and b"ann@" not in body


def test_both_clients_of_the_server_get_an_answer(example, sedum_binary, smol_model, tmp_path):
    with Server(sedum_binary, tmp_path, smol_model) as server:
        streamed = example("openai_client.py", f"{server.url}/v1").stdout
        whole = json.loads(example("request.sh", f"{server.url}/v1").stdout)
    assert "Paris" in streamed
    assert streamed == whole["choices"][0]["message"]["content"] + "\n"


def test_the_phone_app_reads_its_package_and_resumes_its_session(example, smol_model, tmp_path):
    package, offset = tmp_path / "app.apk", 4100
    package.write_bytes(bytes(offset) + smol_model.read_bytes())
    request = json.dumps(chat("What is the capital of France?", max_tokens=10))
    arguments = package, offset, tmp_path / "chat.session", request
    first, second = (example("phone_chat.cc", *arguments) for _ in range(2))
    assert "Paris" in first.stdout and second.stdout == first.stdout
    assert first.stderr == "restored 0 tokens\n"
    assert re.fullmatch(r"restored [1-9]\d+ tokens\n", second.stderr)
