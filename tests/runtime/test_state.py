"""Every kind of state gives the logits of one cold pass, however it got to where it is."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import library
from support.checkpoints import FAMILIES
from support.library import Model, Session

TOKENS = np.random.default_rng(0).integers(0, 333, 400).tolist()
CONTEXT = 2048
# Full attention, windows and shared keys, convolutions, and delta rules.
KINDS = ["qwen2", "gemma4", "lfm2", "qwen3_5"]
QUIET = {"temperature": 1, "seed": 1, "max_tokens": 6, "ignore_eos": True}


def cold_logits(path, tokens):
    return Session(Model(path), CONTEXT).feed(tokens)[0]


@pytest.mark.parametrize("family", FAMILIES)
def test_prefill_equals_stepwise_decode(family_file, family):
    model = Model(family_file(family))
    cold = model.logits(TOKENS)
    for step in (1, 69, 70, 140):
        session = Session(model, CONTEXT)
        pieces = [TOKENS[start : start + step] for start in range(0, len(TOKENS), step)]
        assert np.array_equal(
            np.concatenate([session.feed(piece, len(piece)) for piece in pieces]), cold
        )


@pytest.mark.parametrize("family", KINDS)
def test_guessing_changes_no_token(family_file, family):
    # The penalty keeps breaking the repetitions that the guesses follow.
    request = {"prompt": "the quick brown fox " * 8, "max_tokens": 120, "ignore_eos": True}
    request |= {"temperature": 0, "frequency_penalty": 0.05, "logprobs": True}
    model = Model(family_file(family))
    guessed, plain = (
        Session(model).start(**request, speculate=on).events() for on in (True, False)
    )
    assert guessed[:-1] == plain[:-1]


class Walk:
    """Three sessions of one model, with the tokens that each should hold."""

    def __init__(self, path, folder, seed):
        self.path, self.folder, self.random = path, folder, random.Random(seed)
        self.model = Model(path, threads=2)
        self.sessions = [Session(self.model, CONTEXT) for _ in range(3)]
        self.tokens = [[] for _ in self.sessions]
        self.chat = [{"role": "system", "content": "be brief, " * 9}]
        self.saved = {}

    def fresh(self, count):
        return [self.random.randrange(333) for _ in range(count)]

    def feed(self, index):
        self.tokens[index] += (more := self.fresh(self.random.choice([1, 7, 64, 150])))
        logits = self.sessions[index].feed(more)[0]
        assert np.array_equal(logits, cold_logits(self.path, self.tokens[index]))

    def cut(self, index):
        length = max(0, len(self.tokens[index]) - self.random.choice([1, 5, 70, 300]))
        self.sessions[index].truncate(length)
        del self.tokens[index][length:]

    def converse(self, index):
        """Goes on with the conversation, asks again, or changes an earlier message."""
        turns = (
            self.random.choice([len(self.chat) // 2, self.random.randint(0, len(self.chat) // 2)])
            % 5
        )
        kept, words = self.chat[: 1 + 2 * turns], "why " * self.random.choice([2, 15])
        self.chat = [*kept, {"role": "user", "content": words}]
        request = QUIET | {"messages": self.chat, "logprobs": True}
        *events, (_, done) = self.sessions[index].start(**request).events()
        assert events == Session(Model(self.path), CONTEXT).start(**request).events()[:-1]
        said = [data["id"] for kind, data in events if kind == library.LOGPROBS]
        self.tokens[index] = self.model.render(messages=self.chat)["tokens"] + said[:-1]
        self.chat.append({"role": "assistant", "content": done["text"]})

    def save(self, index):
        path = self.folder / str(index)
        self.sessions[index].save(path)
        self.saved[path] = list(self.tokens[index])

    def restore(self, index):
        if self.saved:
            path = self.random.choice(sorted(self.saved))
            self.sessions[index].restore(path)
            self.tokens[index] = list(self.saved[path])

    def trim(self, _):
        library.trim()

    def decode_together(self, _):
        def decode(session, tokens):
            return [session.feed([token]) for token in tokens][-1][0]

        more = [self.fresh(12) for _ in self.sessions]
        with ThreadPoolExecutor(len(more)) as pool:
            last = list(pool.map(decode, self.sessions, more))
        for tokens, added, logits in zip(self.tokens, more, last, strict=True):
            tokens += added
            assert np.array_equal(logits, cold_logits(self.path, tokens))

    def step(self):
        index = self.random.randrange(len(self.sessions))
        actions = [self.feed, self.cut, self.converse] * 2
        self.random.choice([*actions, self.save, self.restore, self.trim, self.decode_together])(
            index
        )
        assert [len(session) for session in self.sessions] == list(map(len, self.tokens))


@pytest.mark.parametrize("family", KINDS)
def test_random_edits_saves_restores_trims_and_batches_equal_a_cold_run(
    family_file, family, tmp_path
):
    walk = Walk(family_file(family), tmp_path, seed=family)
    for _ in range(60):
        walk.step()
    assert walk.model.describe()["shared_steps"] > 0


@pytest.mark.parametrize("family", KINDS)
def test_only_what_is_new_is_computed(family_file, family, tmp_path):
    model = Model(family_file(family))

    def conversation(*texts):
        roles = ["system", *["user", "assistant"] * 3]
        return [
            {"role": role, "content": text * 40} for role, text in zip(roles, texts, strict=False)
        ]

    def computed(session, *texts):
        """In messages, give or take their markup."""
        usage = session.generate(**QUIET, messages=conversation(*texts))["usage"]
        return round((usage["prompt_tokens"] - usage["cached_tokens"]) / 125)

    session = Session(model)
    assert computed(session, "000", "111") == 2
    assert computed(session, "000", "111") == 0  # Regenerated.
    assert computed(session, "000", "111", "222", "333") == 2  # The next turn.
    assert computed(session, "000", "111", "222", "444") == 1  # Its message is edited,
    session.save(tmp_path / "saved")
    assert computed(session, "000", "555") == 1  # and then an earlier one.
    session.release()
    assert computed(Session(model), "000", "666") == 1  # Only the system prompt is the same.

    restored = Session(Model(family_file(family)))
    restored.restore(tmp_path / "saved")
    assert computed(restored, "000", "111", "222", "444", "777", "888") == 2


@pytest.mark.parametrize("family", KINDS)
def test_many_requests_leave_no_more_state_than_a_few(family_file, family):
    model = Model(family_file(family))
    held = []
    for index in range(30):
        messages = [
            {"role": "system", "content": f"{index:02}" * 20},
            {"role": "user", "content": "why"},
        ]
        Session(model).generate(**QUIET, messages=messages)
        held.append(library.memory()["state_bytes"])
    assert held[-1] == held[9]
    library.trim()
    assert library.memory()["state_bytes"] < held[0]
