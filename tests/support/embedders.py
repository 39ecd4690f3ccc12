"""Tiny random embedding checkpoints, written by sentence-transformers as it writes real ones."""

import string

import tokenizers
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from support.checkpoints import SHAPE, perturb_defaults, write_tokenizer

# A head size of 24 is not a multiple of the kernels' width, so their partial case is tested.
ENCODER = {
    "vocab_size": 200,
    "hidden_size": 72,
    "intermediate_size": 100,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "max_position_embeddings": 402,
    "initializer_range": 0.1,
}
SHAPES = {
    "bert": ENCODER,
    "roberta": ENCODER | {"pad_token_id": 0},
    "xlm-roberta": ENCODER | {"pad_token_id": 0, "type_vocab_size": 1},
    "mpnet": ENCODER,
    "distilbert": ENCODER | {"hidden_dim": 100},
    "qwen3": SHAPE,
    # EmbeddingGemma.
    "gemma3_text": SHAPE
    | {
        "use_bidirectional_attention": True,
        "layer_types": ["sliding_attention", "full_attention"],
        "sliding_window": 70,
        "query_pre_attn_scalar": 24,
    },
}
PROMPTS = {"query": "question: ", "document": "passage: "}


def write_word_pieces(folder):
    """Each letter is a token, so a text's length is easy to know."""
    letters = string.ascii_lowercase + string.digits
    special = ["[PAD]", "[MASK]", "[UNK]", "[CLS]", "[SEP]"]
    pieces = [*special, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)


def write_embedder(
    folder, family="bert", pooling="mean", dense=(), normalize=True, longest=400, **settings
):
    """Writes a checkpoint and returns its model. `dense` has (outputs, activation) for each."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SHAPES[family])
    model = transformers.AutoModel.from_config(config)
    with torch.no_grad():
        perturb_defaults(model)
        if family == "mpnet":
            model.encoder.relative_attention_bias.weight.normal_()
    model.save_pretrained(folder)
    if family in ("qwen3", "gemma3_text"):
        write_tokenizer(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, pad_token="<|endoftext|>")
        tokenizer.chat_template = None
        tokenizer.backend_tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            single="$A <|endoftext|>", special_tokens=[("<|endoftext|>", 0)]
        )
        tokenizer.save_pretrained(folder)
        (folder / "chat_template.jinja").unlink()
    else:
        write_word_pieces(folder)

    width = config.hidden_size
    parts = [
        modules.Transformer(str(folder), max_seq_length=longest),
        modules.Pooling(width, pooling, include_prompt=settings.pop("include_prompt", True)),
    ]
    for outputs, activation in dense:
        parts.append(modules.Dense(width, outputs, activation_function=activation))
        width = outputs
    if normalize:
        parts.append(modules.Normalize())
    embedder = SentenceTransformer(modules=parts, prompts=PROMPTS, device="cpu", **settings)
    embedder.save(str(folder), create_model_card=False)
    return SentenceTransformer(str(folder), device="cpu")
