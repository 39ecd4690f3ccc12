"""The commands that report on a model: info, tokenize, eval and bench."""

import statistics

import pytest
import tokenizers

TEXT = "the quick brown fox jumps over the lazy dog.\nwhy is the sky blue, 模型?\n" * 20


@pytest.fixture
def text_file(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


def reference_ids(checkpoint, text):
    tokenizer = tokenizers.Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    return tokenizer.encode(text, add_special_tokens=False).ids


def test_info_gives_the_memory_for_a_context(sedum, tiny_model):
    result = sedum.json("info", tiny_model, "--context", 100)
    model, memory = result["model"], result["memory"]
    assert (
        memory["mapped_bytes"]
        == model["streamed_bytes"] + model["table_bytes"]
        < tiny_model.stat().st_size
    )
    assert memory["private_bytes"] == model["scratch_bytes"] + 128 * model["state_bytes_per_token"]
    assert result["device"]["kernels"] in sedum.text("info")
    assert "llama" in sedum.text("info", tiny_model)
    assert "2048" in sedum.fails("info", tiny_model, "--context", 2049)


def test_verify_finds_a_flipped_weight(sedum, tiny_model, tmp_path):
    assert sedum.json("info", tiny_model, "--verify")["model"]["verified"]
    content = bytearray(tiny_model.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 256] = bytes(byte ^ 1 for byte in content[middle : middle + 256])
    damaged = tmp_path / "damaged.sedum"
    damaged.write_bytes(content)
    assert "checksum" in sedum.fails("info", damaged, "--verify")
    assert "checksum" in sedum.fails("pull", damaged)


@pytest.mark.parametrize("text", ["", "\ufeffthe fox\r\n\0 🚀<|im_end|>"])
def test_tokenize_takes_its_input_exactly(sedum, tiny_checkpoint, tiny_model, text):
    ids = reference_ids(tiny_checkpoint, text)
    assert sedum.json("tokenize", tiny_model, stdin=text.encode()) == {"ids": ids}
    assert sedum.text("tokenize", tiny_model, stdin=text.encode()).split() == [*map(str, ids)]


def test_eval_agrees_with_transformers(sedum, tiny_checkpoint, tmp_path, text_file):
    import torch
    import transformers
    from support.checkpoints import write_checkpoint

    def sharpen(model):
        model.model.norm.weight *= 3

    # So unlike the first model that the divergence is far from its reverse.
    other = write_checkpoint(tmp_path / "other", tie_word_embeddings=True, edit=sharpen)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_checkpoint)
    windows = torch.tensor(reference_ids(tiny_checkpoint, TEXT)[:600]).split(512)
    with torch.no_grad():
        own, theirs = (
            torch.cat([each(window[None]).logits[0, :-1] for window in windows]).log_softmax(-1)
            for each in (model, other)
        )
    actual = torch.cat([window[1:] for window in windows])

    arguments = ["--text", text_file, "--tokens", 600, "--against", tmp_path / "other"]
    result = sedum.json("eval", tiny_checkpoint, "--quant", "f32", *arguments)
    assert result["tokens"] == 598
    loss = torch.nn.functional.nll_loss(own, actual)
    assert result["perplexity"] == pytest.approx(loss.exp().item(), rel=0.01)
    divergence = (theirs.exp() * (theirs - own)).sum(-1).mean()
    assert result["kl"] == pytest.approx(divergence.item(), rel=0.01)
    assert result["top1_agreement"] == 1


def test_eval_sees_what_quantising_costs(sedum, tiny_checkpoint, tiny_model, text_file):
    itself = sedum.json("eval", tiny_model, "--text", text_file, "--against", tiny_model)
    assert (itself["kl"], itself["top1_agreement"]) == (0, 1)
    exact = sedum.json("eval", tiny_model, "--text", text_file, "--against", tiny_checkpoint)
    assert exact["kl"] > 0
    assert 0 < exact["top1_agreement"] < 1


def test_eval_ignores_how_the_text_was_saved(sedum, tiny_model, text_file):
    clean = sedum.text("eval", tiny_model, "--text", text_file)
    assert "perplexity" in clean
    text_file.write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    assert sedum.text("eval", tiny_model, "--text", text_file) == clean


def test_eval_refuses_a_text_that_it_cannot_score(sedum, tiny_model, tmp_path):
    assert "too short" in sedum.fails("eval", tiny_model, "--text", "-", stdin=b"a")
    assert "cannot open" in sedum.fails("eval", tiny_model, "--text", tmp_path / "absent")
    assert "cannot read" in sedum.fails("eval", tiny_model, "--text", tmp_path)


def test_bench_shares_follow_from_the_work_and_the_limits(sedum, tiny_model):
    model = sedum.json("info", tiny_model)["model"]
    result = sedum.json("bench", tiny_model, "-p", 10, "-n", 4, "-d", 30, "-r", 2)
    assert result["prefill_tps"] == pytest.approx(statistics.median(result["prefill_tps_runs"]))

    macs = model["macs"]
    work = 10 * macs["body"] - 9 * macs["last_rows_only"] + macs["head"]
    work += macs["attention"] * sum(range(31, 41))
    work -= macs["last_rows_attention"] * sum(range(31, 40))
    assert result["prefill_share"] == pytest.approx(
        work / 10 * result["prefill_tps"] / result["int8_macs_per_second"]
    )
    read = model["weight_bytes_per_token"]
    read += model["state_bytes_per_token"] * statistics.mean(range(31, 35))
    assert result["decode_share"] == pytest.approx(
        read * result["decode_tps"] / result["bytes_per_second"]
    )


def test_bench_skips_a_phase_and_keeps_within_the_context(sedum, tiny_model):
    printed = sedum.text("bench", tiny_model, "-p", 0, "-n", 2, "-r", 1)
    assert "decode" in printed
    assert "prefill" not in printed
    assert "2048" in sedum.fails("bench", tiny_model, "-d", 2000)
