"""Whose cached state a request may reuse, and what keeps a conversation private."""

import pytest
from support import library
from support.library import Model, SedumError, Session
from support.vision_models import message, picture, write_vision_model

REPLY = {"temperature": 1, "seed": 1, "max_tokens": 8, "ignore_eos": True}
SYSTEM = {"role": "system", "content": "You keep the secrets of one person, and tell nobody."}
SECRET = [SYSTEM, {"role": "user", "content": "my PIN is 4921"}]
FAMILIES = ["llama", "gemma4", "qwen3_5"]


def cached(session, messages=SECRET, **keys):
    return session.generate(**REPLY, messages=messages, **keys)["usage"]["cached_tokens"]


@pytest.mark.parametrize("family", FAMILIES)
def test_state_is_reused_only_under_the_key_that_made_it(family_file, family):
    model = Model(family_file(family))
    ann = Session(model)
    assert cached(ann, prompt_cache_key="ann") == 0
    assert cached(Session(model), prompt_cache_key="bob") == 0
    assert cached(Session(model)) == 0
    assert cached(Session(model), prompt_cache_key="ann") > 20
    assert cached(ann, prompt_cache_key="ann") > 20
    assert cached(ann, prompt_cache_key="eve") == 0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "mark", [{"private": True}, {"messages": [SYSTEM | {"private": True}, SECRET[1]]}]
)
def test_private_state_serves_only_its_own_session(family_file, family, mark):
    model = Model(family_file(family))
    owner = Session(model)
    assert cached(owner, **mark) == 0
    assert cached(owner, **mark) > 20
    assert cached(Session(model), **mark) == 0
    assert cached(Session(model)) == 0
    # What is public serves a private request too.
    assert cached(Session(model), **mark) > 20


def test_private_state_does_not_serve_a_public_request_in_its_own_session(tiny_model):
    session = Session(Model(tiny_model))
    cached(session, private=True)
    assert cached(session) == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_a_restored_session_serves_its_next_request_and_no_other_session(
    family_file, family, tmp_path
):
    saved = Session(Model(family_file(family)))
    cached(saved, private=True, prompt_cache_key="ann")
    saved.save(tmp_path / "chat")
    model = Model(family_file(family))
    restored = Session(model)
    restored.restore(tmp_path / "chat")
    assert cached(Session(model), prompt_cache_key="bob") == cached(Session(model)) == 0
    assert cached(restored, prompt_cache_key="ann") > 20


def test_an_images_features_are_kept_under_the_same_rules(tmp_path):
    write_vision_model(tmp_path)
    model = Model(library.convert(tmp_path, tmp_path / "multimodal.sedum"))

    def is_encoded(question, **keys):
        before = model.describe()["encoded_tiles"]
        cached(Session(model), [message(question, picture(30, 30))], **keys)
        return model.describe()["encoded_tiles"] > before

    assert is_encoded("a", private=True)
    assert is_encoded("b")
    assert not is_encoded("c")
    assert is_encoded("d", prompt_cache_key="bob")


def test_a_conversation_is_private_if_it_holds_a_mark_or_a_private_reply(tiny_model):
    model = Model(tiny_model)
    session = Session(model)
    question, marked = SECRET[1], SECRET[1] | {"private": True}
    assert model.render(messages=[marked])["text"] == model.render(messages=[question])["text"]
    first = session.generate(**REPLY, messages=[marked])
    assert first["private"]
    part = {"type": "text", "text": "hi", "private": True}
    assert session.generate(**REPLY, messages=[{"role": "user", "content": [part]}])["private"]

    def is_private(answer):
        messages = [question, {"role": "assistant", "content": answer}, question]
        return session.generate(**REPLY, messages=messages)["private"]

    assert is_private(first["text"])
    assert is_private([{"type": "text", "text": first["text"].strip()}])
    assert not is_private("another reply")


@pytest.mark.parametrize("mark", ["true", 1, {}])
def test_a_mark_that_is_not_a_boolean_is_refused(tiny_model, mark):
    with pytest.raises(SedumError, match=r"messages\[1\]: `private` must be true or false"):
        Session(Model(tiny_model)).generate(messages=[SYSTEM, SECRET[1] | {"private": mark}])
