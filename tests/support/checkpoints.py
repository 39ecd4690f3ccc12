"""Tiny random checkpoints, written by Transformers as it writes real ones."""

import copy

import tokenizers
import torch
import transformers

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)

HELLO = [{"role": "user", "content": "why is the sky blue?"}]
SAMPLED = {"messages": HELLO, "temperature": 1, "seed": 5, "max_tokens": 40, "ignore_eos": True}

# No size is a multiple of a tile, so every kernel meets its partial case.
SHAPE = {
    "vocab_size": 333,
    "hidden_size": 96,
    "intermediate_size": 200,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 2048,
    "initializer_range": 0.08,
    "bos_token_id": 1,
    "eos_token_id": 2,
}

SLIDING, FULL, LINEAR = "sliding_attention", "full_attention", "linear_attention"
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "partial_rotary_factor": 0.75,
    "short_factor": [1 + pair / 20 for pair in range(12)],
    "long_factor": [1.0 + pair for pair in range(12)],
}

YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 16.0}
YARN |= {"original_max_position_embeddings": 128}
GRANITE = {"embedding_multiplier": 3.0, "attention_multiplier": 0.1, "residual_multiplier": 0.6}
GRANITE |= {"logits_scaling": 1.5}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 48}

# One of each family, with all of its features.
FAMILIES = {
    "llama": {},
    "qwen2": {"family": "qwen2", "tie_word_embeddings": True},
    "qwen3": {"family": "qwen3", "head_dim": 128, "tie_word_embeddings": True},
    "phi3": {
        "family": "phi3",
        "hidden_size": 192,
        "initializer_range": 0.05,
        "rope_parameters": LONG_ROPE,
        "original_max_position_embeddings": 128,
        "sliding_window": 90,
        "pad_token_id": 0,
    },
    "gemma3": {
        "family": "gemma3_text",
        "num_hidden_layers": 3,
        "layer_types": [SLIDING, FULL, SLIDING],
        "sliding_window": 70,
        "query_pre_attn_scalar": 48,
        "final_logit_softcapping": 5.0,
        "rope_parameters": {
            FULL: {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
            SLIDING: {"rope_type": "default", "rope_theta": 2e4},
        },
    },
    "gemma4": {
        "family": "gemma4_text",
        "num_hidden_layers": 5,
        "layer_types": [SLIDING, SLIDING, FULL, SLIDING, FULL],
        "sliding_window": 70,
        "global_head_dim": 64,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "vocab_size_per_layer_input": 333,
        "hidden_size_per_layer_input": 32,
        "final_logit_softcapping": 5.0,
    },
    "lfm2": {
        "family": "lfm2",
        "num_hidden_layers": 3,
        "layer_types": ["conv", FULL, "conv"],
        "conv_bias": True,
        "block_multiple_of": 24,
        "block_ffn_dim_multiplier": 1.25,
    },
    "qwen3_5": {
        "family": "qwen3_5_text",
        "num_hidden_layers": 3,
        "layer_types": [LINEAR, FULL, LINEAR],
        "initializer_range": 0.06,
        "linear_num_key_heads": 2,
        "linear_key_head_dim": 32,
        "linear_num_value_heads": 6,
        "linear_value_head_dim": 48,
    },
    "smollm3": {"family": "smollm3", "no_rope_layers": [0, 1], "pad_token_id": 0},
    "granite": {"family": "granite", "hidden_size": 192, "initializer_range": 0.05} | GRANITE,
    "ministral3": {
        "family": "ministral3",
        "rope_parameters": YARN
        | {"mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.3},
    },
    "gemma2": {
        "family": "gemma2",
        "sliding_window": 70,
        "query_pre_attn_scalar": 24,
        "attn_logit_softcapping": 1.5,
        "final_logit_softcapping": 5.0,
    },
    "granitemoe": {
        "family": "granitemoe",
        "intermediate_size": 48,
        "num_local_experts": 6,
        "num_experts_per_tok": 3,
    }
    | GRANITE,
    "qwen3_moe": {"family": "qwen3_moe", "num_hidden_layers": 3, "mlp_only_layers": [1]} | EXPERTS,
}
FAMILIES["qwen3_5_moe"] = FAMILIES["qwen3_5"] | EXPERTS
FAMILIES["qwen3_5_moe"] |= {"family": "qwen3_5_moe_text", "shared_expert_intermediate_size": 40}
FAMILIES["lfm2_moe"] = FAMILIES["lfm2"] | EXPERTS
FAMILIES["lfm2_moe"] |= {"family": "lfm2_moe", "num_dense_layers": 1, "routed_scaling_factor": 0.8}
MIXTURES = [family for family in FAMILIES if family.endswith("moe")]

TRAINING_TEXT = [
    "the quick brown fox jumps over the lazy dog",
    "system user assistant: why is the sky blue, and what is the weather there?",
]


def write_tokenizer(folder):
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = byte_level(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=320,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=byte_level.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(TRAINING_TEXT, trainer)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|im_start|>",
        eos_token="<|im_end|>",
        chat_template=CHATML,
    ).save_pretrained(folder)


def perturb_defaults(model):
    """Norms start as ones and biases as zeros, which would hide a bug that skips them."""
    for name, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            tensor += 0.2 * torch.randn_like(tensor)
        if name.endswith("A_log"):
            tensor -= 4  # So that the state is remembered for many tokens.
        if tensor.ndim == 3 and ".experts." not in name:
            tensor *= 5
        # Gemma 4 scales its attention scores by this norm alone.
        if name.endswith("q_norm.weight") and model.config.model_type.startswith("gemma4"):
            tensor *= 0.2


def write_checkpoint(folder, family="llama", dtype=torch.float32, shard="1GB", edit=None, **config):
    """Writes a checkpoint, and returns its model in f32. `edit` may change the weights first."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(family, **copy.deepcopy(SHAPE | config))
    )
    with torch.no_grad():
        perturb_defaults(model)
        if edit:
            edit(model)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    write_tokenizer(folder)
    # The default attention leaves out Gemma 2's soft cap.
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
