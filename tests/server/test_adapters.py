"""`serve --lora`."""

import copy
import os
import shutil

import pytest
from server.client import chat, refusal
from support.adapters import write_adapter
from support.checkpoints import HELLO, write_checkpoint
from support.library import Model, Session, convert

GREEDY = {"messages": HELLO, "temperature": 0, "max_tokens": 12}


@pytest.fixture
def files(tmp_path):
    base = write_checkpoint(tmp_path / "base")
    for name in ("legal", "poems"):
        write_adapter(copy.deepcopy(base), tmp_path / name, target_modules="all-linear")
    return (
        convert(tmp_path / "base", tmp_path / "tiny.sedum"),
        tmp_path / "legal",
        tmp_path / "poems",
    )


def test_each_adapter_is_a_model_of_its_own(serve, files):
    path, *folders = files
    model = Model(path)
    expected = {"tiny": Session(model).generate(**GREEDY)["text"]}
    for folder in folders:
        model.add_adapter(folder.name, folder)
        expected[folder.name] = Session(model).generate(**GREEDY, adapter=folder.name)["text"]
    assert len(set(expected.values())) == 3
    model.release()

    server = serve(path, "--lora", folders[0], "--lora", folders[1])
    client = server.openai()
    assert [each.id for each in client.models.list()] == list(expected)
    for _ in range(2):
        for name, text in expected.items():
            reply = client.chat.completions.create(model=name, **GREEDY)
            assert (reply.model, reply.choices[0].message.content) == (name, text)
        # The model is opened afresh, and its adapters with it.
        os.replace(shutil.copy(path, path.with_name("copy")), path)
    assert "legal, poems" in refusal(server.ask(chat(adapter="other")), 400)["message"]


def test_an_adapter_needs_its_one_model(sedum, files):
    assert "exactly one MODEL" in sedum.fails("serve", "--lora", files[1], status=2)


def test_the_servers_route_sends_no_adapters_request_to_the_cloud(serve, files, mock_cloud):
    cloud = ("--cloud-url", mock_cloud.url, "--cloud-model", "big", "--route", "cloud")
    server = serve(files[0], "--lora", files[1], *cloud)
    create = server.openai().chat.completions.create
    assert create(model="legal", **GREEDY).route["served_by"] == "device"
    assert not mock_cloud.bodies
    assert create(model="tiny", **GREEDY).route["served_by"] == "cloud"
