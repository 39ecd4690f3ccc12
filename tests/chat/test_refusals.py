"""What a refusal says would do: the memory ceiling, and the size of the prompt."""

import gc
import re

import pytest
from router.hosting import Router, said
from support import library
from support.library import Model, SedumError, Session

MIB = 1 << 20
REPLY = {"max_tokens": 4, "ignore_eos": True}


def history(turns):
    answer = {"role": "assistant", "content": "because"}
    return [message for turn in range(turns) for message in (*said(f"why {turn}"), answer)]


def tools(count):
    properties = {"city": {"type": "string"}, "days": {"type": "integer", "minimum": 1}}
    return [
        {"name": f"t{index}", "parameters": {"properties": properties}} for index in range(count)
    ]


@pytest.fixture(autouse=True)
def no_ceiling():
    gc.collect()
    yield
    library.set_ceiling(0)


def refusal_of(action):
    with pytest.raises(SedumError) as raised:
        action()
    return raised.value


def assert_named_ceiling_does(model, spare, request):
    """The context follows the ceiling, so a higher one also makes a truncated prompt longer."""
    overhead = model.describe()["overhead_bytes"]
    library.set_ceiling(overhead + spare)
    session = Session(model)
    refusal = refusal_of(lambda: session.start(**REPLY | request))
    session.release()
    assert refusal.kind == library.OUT_OF_MEMORY
    assert refusal.needed_ceiling == int(re.search(r"would do is (\d+) MiB", str(refusal))[1]) * MIB
    assert refusal.needed_ceiling < overhead + 64 * MIB
    library.set_ceiling(refusal.needed_ceiling)
    return Session(model).generate(**REPLY | request)


# With less, the request cannot be parsed. With more, a later stage is the first to be refused.
@pytest.mark.parametrize(("turns", "spare"), [(1000, MIB // 4), (1000, MIB), (5000, MIB)])
def test_the_first_ceiling_named_does_for_a_long_truncated_conversation(tiny_model, turns, spare):
    request = {"messages": history(turns) + said("and?"), "truncation": "auto"}
    done = assert_named_ceiling_does(Model(tiny_model), spare, request)
    assert done["usage"]["completion_tokens"] == 4 and done["dropped_messages"] > turns


@pytest.mark.parametrize("spare", [MIB // 4, 2 * MIB, 6 * MIB])
def test_the_first_ceiling_named_does_for_many_tools(endless_model, spare):
    request = {"messages": said("hi"), "tools": tools(64)}
    done = assert_named_ceiling_does(Model(endless_model), spare, request)
    assert done["usage"]["completion_tokens"] == 4


def test_a_router_keeps_the_size_of_a_prompt_that_neither_side_took(tiny_model, tmp_path):
    model, request = Model(tiny_model), {"messages": said("z" * 3000)}
    reply = Router(tmp_path, consent=lambda _: False).start(Session(model), **request)
    refusal = refusal_of(reply.next)
    assert refusal.kind == library.CONTEXT_FULL and "consent was not given" in str(refusal)
    assert refusal.prompt_tokens == len(model.render(**request)["tokens"])
