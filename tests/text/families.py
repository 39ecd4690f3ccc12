"""Tiny tokenizers, trained here, in the configurations of real families."""

import functools
import json

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from tokenizers import processors as post

from .samples import PROSE

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN_PATTERN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
GPT2 = pre.ByteLevel(add_prefix_space=False)
SPACES = norm.Replace(" ", "▁")
LEGACY_SPACES = norm.Sequence([norm.Prepend("▁"), SPACES])


def special(content, **options):
    return AddedToken(content, special=True, **{"normalized": False} | options)


def shown(content, **options):
    return AddedToken(content, special=False, **{"normalized": False} | options)


def split_bytes(*patterns):
    return pre.Sequence([*(pre.Split(Regex(p), "isolated") for p in patterns), BYTES])


def finish(tokenizer, added, template):
    tokenizer.add_tokens(added)
    if template:
        ids = [(name, tokenizer.token_to_id(name)) for name in template.split() if name != "$A"]
        processor = post.TemplateProcessing(single=template, special_tokens=ids)
        tokenizer.post_processor = post.Sequence([post.ByteLevel(), processor])
    return tokenizer


def edit_model(tokenizer, edit):
    file = json.loads(tokenizer.to_str())
    edit(file["model"])
    return Tokenizer.from_str(json.dumps(file))


def byte_level(pre_tokenizer, added, normalizer=None, template=None, ignore_merges=False):
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=900, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([*PROSE, "q" * 40, " " * 40, "\n" * 40], trainer)
    if ignore_merges:
        # Leaves words that only a look-up of the whole can reach.
        tokenizer = edit_model(tokenizer, lambda model: model.update(merges=model["merges"][:300]))
    return finish(tokenizer, added, template)


def sentencepiece(added, normalizer=None, pre_tokenizer=None, strip=True, **model_options):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = SPACES
    # Only some samples, so that the others fall back to bytes.
    trainer = trainers.BpeTrainer(vocab_size=400, max_token_length=8, show_progress=False)
    tokenizer.train_from_iterator([*PROSE[:7], PROSE[11], "q" * 40, " " * 40], trainer)

    def add_fallback(model):
        for name in ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]:
            model["vocab"][name] = len(model["vocab"])
        model.update({"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True})
        model.update(model_options)

    tokenizer = edit_model(tokenizer, add_fallback)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps + [decoders.Strip(" ", left=1)] * strip)
    return finish(tokenizer, [special("<unk>"), *added], "<s> $A")


CHATML = [special("<|im_start|>"), special("<|im_end|>")]
MARKERS = [shown(f"<{end}{name}>") for name in ("think", "tool_call") for end in ("", "/")]
SENTENCE = [special("<s>"), special("</s>")]
NORMALIZED_SENTENCE = [special("<s>", normalized=True), special("</s>", normalized=True)]

BUILDERS = {
    "gpt2": lambda: byte_level(GPT2, [special("<|endoftext|>", normalized=True)]),
    "neox": lambda: byte_level(
        GPT2,
        [*NORMALIZED_SENTENCE, *(shown(" " * n, normalized=True) for n in (2, 3, 4))],
        norm.NFC(),
    ),
    "roberta": lambda: byte_level(
        pre.ByteLevel(add_prefix_space=True),
        [*SENTENCE, special("<mask>", lstrip=True)],
        template="<s> $A </s>",
    ),
    "smollm2": lambda: byte_level(pre.Sequence([pre.Digits(individual_digits=True), GPT2]), CHATML),
    "falcon": lambda: byte_level(
        pre.Sequence(
            [
                pre.Punctuation("contiguous"),
                GPT2,
                pre.Digits(individual_digits=False),
                pre.Split(Regex("[0-9][0-9][0-9]"), "isolated"),
            ]
        ),
        SENTENCE,
    ),
    "llama3": lambda: byte_level(
        split_bytes(LLAMA3_PATTERN),
        [*SENTENCE, special("<|head|>"), special("<|/head|>"), special("<|eot|>")],
        template="<s> $A",
        ignore_merges=True,
    ),
    "qwen": lambda: byte_level(split_bytes(QWEN_PATTERN), CHATML + MARKERS, norm.NFC()),
    "tekken": lambda: byte_level(split_bytes(TEKKEN_PATTERN), SENTENCE, ignore_merges=True),
    "deepseek": lambda: byte_level(
        split_bytes(r"\p{N}{1,3}", "[一-龥぀-ゟ゠-ヿ]+", r"\s+$", LLAMA3_PATTERN),
        [special("<｜begin▁of▁sentence｜>"), shown("<｜User｜>", normalized=True)],
        norm.Sequence([]),
    ),
    "llama2": lambda: sentencepiece(SENTENCE, LEGACY_SPACES),
    "llama2-normalized": lambda: sentencepiece(NORMALIZED_SENTENCE, LEGACY_SPACES),
    "mistral": lambda: sentencepiece(
        [*SENTENCE, special("[INST]"), special("[/INST]")],
        pre_tokenizer=pre.Metaspace(prepend_scheme="first", split=False),
    ),
    "gemma": lambda: sentencepiece(
        [*SENTENCE, special("<turn>"), *map(shown, ["\n", "\n\n", "▁▁", "▁▁▁", "<b>"])],
        SPACES,
        pre.Split(" ", "merged_with_previous"),
        strip=False,
    ),
    "phi3": lambda: sentencepiece(
        [special("<s>"), special("</s>", rstrip=True), special("<|user|>", rstrip=True)],
        LEGACY_SPACES,
    ),
    "unknowns-fused": lambda: sentencepiece(
        NORMALIZED_SENTENCE,
        norm.Sequence([norm.NFKC(), norm.Lowercase(), norm.Replace(Regex(" {2,}"), " ")]),
        pre.Metaspace(prepend_scheme="always"),
        byte_fallback=False,
    ),
    "unknowns-apart": lambda: sentencepiece(
        SENTENCE,
        norm.NFKD(),
        pre.Metaspace(prepend_scheme="never"),
        byte_fallback=False,
        fuse_unk=False,
    ),
}


@functools.cache
def tokenizer_json(family):
    return BUILDERS[family]().to_str()
