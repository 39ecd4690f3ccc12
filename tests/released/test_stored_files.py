"""What users stored with each release opens whole, and gives the results that it gave then."""

import json
import stat
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest
from released import samples
from retrieval.indexing import Index
from support import library
from support.library import Model

# Rounding may change between releases. A tensor that is misread is wrong by about its own size.
TOLERANCE = 0.05
BLOCK_TYPES = "q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs"


def assert_close(actual, expected, name):
    error = np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(expected)
    assert error < TOLERANCE, name


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_samples_have_every_encoding(released):
    assert samples.RELEASES
    found = {
        path.stem: {entry["encoding"] for entry in samples.entries(path).values()}
        for path in (released / "models").iterdir()
    }
    kinds = ["int4", "int8", *BLOCK_TYPES.split()]
    expected = {f"{kind}-{layout}" for kind in kinds for layout in ("tiles", "rows")}
    assert set().union(*found.values()) == expected | {"bytes", "f32", "f16", "bf16"}
    assert {"int4-tiles", "int8-tiles"} <= found["mixed"]


def test_models_give_the_same_results(released, recorded):
    for name, expected in recorded["models"].items():
        path = released / "models" / f"{name}.sedum"
        library.call("model_verify", (model := Model(path, "cpu")).handle)
        model.release()
        actual = samples.model_results(path)
        assert actual | {"outputs": None} == expected | {"outputs": None}
        assert_close(actual["outputs"], expected["outputs"], name)


def test_a_stored_model_is_found_without_a_network(sedum, own_copy):
    sedum.environment["SEDUM_HOME"] = str(own_copy / "store")
    [entry] = sedum.json("list")
    assert (entry["name"], entry["quant"], entry["complete"]) == ("samples/tiny", "int4", True)
    reply = sedum.json("run", "samples/tiny", "hi", "--max-tokens", 3, "--ignore-eos")
    assert reply["usage"]["completion_tokens"] == 3


@pytest.mark.parametrize("kernels", ["scalar", ""], ids=["as saved", "the processor's best"])
def test_sessions_are_restored_whole(released, recorded, tmp_path, kernels):
    for name, expected in recorded["sessions"].items():
        path = released / "sessions" / f"{name}.session"
        with samples.kernels(kernels):
            actual = samples.session_results(path)
            _, session, notes = samples.restored(path)
        assert (actual["notes"], actual["length"]) == (expected["notes"], expected["length"])
        assert_close(actual["logits"], expected["logits"], name)
        session.save(tmp_path / name, notes)
        assert samples.session_contents(tmp_path / name) == samples.session_contents(path)


@pytest.fixture
def cloud():
    """Gives the options that name it, and the paths that it has been asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.send_error(400)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield ["--cloud-url", f"http://127.0.0.1:{server.server_port}", "--cloud-model", "m"], asked
        server.shutdown()


def messages_in(session_file):
    notes = json.loads(samples.entries(session_file)["notes"]["data"])
    return [(message["role"], message["content"]) for message in notes["messages"]]


@pytest.mark.parametrize("name", ["private", "grounded"])
def test_a_private_conversation_goes_on_and_stays_private(sedum, own_copy, cloud, name):
    options, asked = cloud
    path = own_copy / "conversations" / f"{name}.session"
    before = messages_in(path)
    assert [role for role, _ in before] == ["system", "user", "assistant"]
    command = ["run", own_copy / "models" / "int4.sedum", "and then?", "--max-tokens", 4, *options]
    # The second time, the mark has been through today's own saving.
    for _ in range(2):
        refusal = sedum.fails(*command, "--session", path, "--route", "cloud")
        assert "private" in refusal or "stay on this device" in refusal
        assert sedum.json(*command, "--session", path)["route"]["code"] == "private"
    assert messages_in(path)[:4] == [*before, ("user", "and then?")]
    assert not asked
    assert mode_of(path) == 0o600
    # Without the session, the same command does go there.
    sedum.run(*command, "--route", "cloud")
    assert asked


def test_an_index_has_every_passage(own_copy, recorded, scalar):
    actual, expected = samples.index_results(own_copy), recorded["index"]
    assert (actual["summary"], actual["documents"]) == (expected["summary"], expected["documents"])

    def in_place_order(hits):
        return sorted(hits, key=lambda hit: (hit["source"], hit["first_line"], hit["text"]))

    for search, hits in expected["searches"].items():
        pairs = zip(in_place_order(actual["searches"][search]), in_place_order(hits), strict=True)
        for found, hit in pairs:
            assert found == hit | {"score": pytest.approx(hit["score"], abs=0.02)}, search


def words_in_files(folder, words):
    data = b"".join(path.read_bytes() for path in folder.iterdir())
    return [word for word in words if word.encode() in data]


@pytest.mark.parametrize("change", ["remove", "replace"])
def test_an_index_can_be_changed_and_then_holds_no_removed_word(own_copy, recorded, change):
    # The release itself replaced the first and removed the second.
    words = ["quagga", "wombat", "xylophonist"]
    assert words[-1] in words_in_files(own_copy / "index", words)
    index = Index(own_copy / "index", Model(own_copy / "models" / "embedder.sedum"))
    if change == "remove":
        index.remove("diary.txt")
    else:
        assert index.add_text("diary.txt", "Nothing happened.")["updated"] == 1
    assert words_in_files(own_copy / "index", words) == []
    found = [hit["text"] for hit in index.search("owl", "keywords", limit=100)]
    assert found == [hit["text"] for hit in recorded["index"]["searches"]["keywords: owl"]]


def test_a_calibration_gives_the_same_confidences_and_decisions(own_copy, recorded, scalar):
    expected = recorded["calibration"]
    assert {route["served_by"] for route in expected} == {"device", "cloud"}
    codes = [route["code"] for route in samples.calibration_results(own_copy)]
    assert codes == [route["code"] for route in expected]

    # The recorded confidences are those of the opening, and a reply's is now that of its whole.
    (path,) = own_copy.glob("store/calibrations/*.json")
    file = json.loads(path.read_text())
    file["odds"]["whole"] = file["odds"]["opening"]
    path.write_text(json.dumps(file))
    assert samples.calibration_results(own_copy, max_tokens=8) == [
        route | {"confidence": pytest.approx(route["confidence"], abs=0.02)} for route in expected
    ]
