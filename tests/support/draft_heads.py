"""Tiny multi-token heads for Qwen3.5 and Gemma 4, as Transformers runs them."""

import torch
import transformers
from safetensors.torch import load_file, save_file
from support.checkpoints import (
    FAMILIES,
    FULL,
    SHAPE,
    SLIDING,
    perturb_defaults,
    write_checkpoint,
    write_tokenizer,
)
from support.library import convert
from transformers.modeling_layers import MtpLayer
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5DecoderLayer, Qwen3_5RMSNorm

WIDTH = SHAPE["hidden_size"]
QWEN_NAMES = {
    "enorm": "pre_fc_norm_embedding",
    "hnorm": "pre_fc_norm_hidden",
    "eh_proj": "fc",
    "mtp_block": "layers.0",
    "post_norm": "norm",
}


def add_qwen_head(folder, model, edit=None):
    """Transformers has the layer, but does not load Qwen3.5's names into it."""
    head = MtpLayer(model.config, Qwen3_5DecoderLayer, Qwen3_5RMSNorm, layer_idx=1)
    with torch.no_grad():
        perturb_defaults(head)
        if edit:
            edit(head)
    tensors = load_file(folder / "model.safetensors")
    for name, tensor in head.state_dict().items():
        module, rest = name.split(".", 1)
        tensors[f"mtp.{QWEN_NAMES[module]}.{rest}"] = tensor
    save_file(tensors, folder / "model.safetensors")
    return head


def write_assistant(folder, edit=None, **change):
    text = SHAPE | {"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 3}
    text |= {"layer_types": [SLIDING, SLIDING, FULL], "sliding_window": 70, "global_head_dim": 64}
    text |= {"hidden_size_per_layer_input": 0, "vocab_size_per_layer_input": 0} | change
    config = transformers.Gemma4AssistantConfig(
        text_config=text,
        backbone_hidden_size=WIDTH,
        use_ordered_embeddings=True,
        num_centroids=9,
        tie_word_embeddings=edit is None,
    )
    config._attn_implementation = "eager"
    assistant = transformers.Gemma4AssistantForCausalLM(config).eval()
    ordering = assistant.masked_embedding.token_ordering
    assistant.masked_embedding.token_ordering = ordering.float()
    with torch.no_grad():
        perturb_defaults(assistant.model)
        for name, tensor in assistant.named_parameters():
            if name.endswith("q_norm.weight") and not edit:
                tensor.fill_(0.3)
        if edit:
            edit(assistant)
    assistant.masked_embedding.token_ordering = torch.randperm(len(ordering))
    assistant.save_pretrained(folder)
    write_tokenizer(folder)
    assistant.config.use_ordered_embeddings = False  # So that every token has a logit to compare.
    return assistant


# In these models each token is followed by the next in a cycle. Their heads read only the hidden
# state, so one that is given the wrong token's guesses wrong.
CYCLE = torch.arange(100, 100 + WIDTH)
SHIFT = torch.eye(WIDTH).roll(1, 0)
FROM_HIDDEN = torch.cat([torch.zeros(WIDTH, WIDTH), SHIFT], dim=1)


def pass_through(module, norm):
    for name, tensor in module.state_dict().items():
        if name.endswith(("o_proj.weight", "out_proj.weight", "down_proj.weight")):
            tensor.zero_()
        if name.endswith("per_layer_projection.weight"):
            tensor.zero_()
        if "norm" in name:
            tensor.fill_(norm)


def point_to_next(head):
    head.weight.zero_()
    head.weight[CYCLE] = SHIFT


def write_cycling(folder, family):
    """Gives the model's file, and that of its head if it is separate."""
    norm = 0 if family == "qwen3_5" else 1

    def cycle(model):
        pass_through(model, norm)
        model.get_input_embeddings().weight[CYCLE] = torch.eye(WIDTH)
        point_to_next(model.lm_head)

    def qwen_head(head):
        pass_through(head, norm)
        head.eh_proj.weight.copy_(FROM_HIDDEN)

    def assistant(head):
        pass_through(head.model, norm)
        head.pre_projection.weight.copy_(FROM_HIDDEN)
        head.post_projection.weight.copy_(torch.eye(WIDTH))
        point_to_next(head.lm_head)

    # The wide MLPs make a step of the model far slower than one of its head.
    change = {"tie_word_embeddings": False, "num_hidden_layers": 15, "intermediate_size": 800}
    change["layer_types"] = FAMILIES[family]["layer_types"] * (5 if family == "qwen3_5" else 3)
    change["final_logit_softcapping"] = None
    model = write_checkpoint(folder, edit=cycle, **FAMILIES[family] | change)
    if family == "qwen3_5":
        add_qwen_head(folder, model, qwen_head)
        return convert(folder, folder / "model.sedum"), None
    write_assistant(folder / "assistant", assistant, hidden_size=WIDTH)
    return (
        convert(folder, folder / "model.sedum"),
        convert(folder / "assistant", folder / "head.sedum"),
    )


IN_CYCLE = {"logit_bias": {str(each): 3 for each in CYCLE.tolist()}, "max_tokens": 90}
