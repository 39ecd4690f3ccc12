"""Tiny random vision checkpoints, written by Transformers as it writes real ones."""

import base64
import copy
import io
import wave

import numpy as np
import torch
import transformers
from PIL import Image
from support.checkpoints import FAMILIES, SHAPE, perturb_defaults, write_tokenizer

# A head size of 24 is not a multiple of the kernels' width, so their partial case is tested.
TOWER = {
    "hidden_size": 72,
    "intermediate_size": 100,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "patch_size": 4,
    "initializer_range": 0.1,
}
SOUND_TOWER = {
    "hidden_size": 72,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "subsampling_conv_channels": [128, 16],
    "output_proj_dims": 80,
    "initializer_range": 0.1,
}
PARTS = (
    "{% for part in message['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else '<|audio|>' if part['type'] == 'audio' "
    "else IMAGE }}"
    "{% endfor %}"
)
EITHER = "{% if message['content'] is string %}{{ message['content'] }}{% else %}PARTS{% endif %}"
VISION_MODELS = ["smolvlm", "lfm2_vl", "gemma3", "gemma4", "qwen3_5"]


def template(image, content):
    return (
        "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' }}"
        + content.replace("PARTS", PARTS).replace("IMAGE", repr(image))
        + "{{ '<|im_end|>\n' }}{% endfor %}"
        "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
    )


def tokenizer_with(folder, tokens, **named):
    write_tokenizer(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, extra_special_tokens=named)
    tokenizer.add_tokens(tokens, special_tokens=True)
    tokenizer.pad_token = "<|endoftext|>"
    return tokenizer


def text_config(name, changes):
    config = copy.deepcopy(
        SHAPE | FAMILIES[name] | changes | {"vocab_size": 451, "pad_token_id": 0}
    )
    # Transformers' vision model leaves this out.
    config.pop("final_logit_softcapping", None)
    return config | {"model_type": config.pop("family", "llama")}


def smolvlm(folder, changes, _as_published):
    places = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    marks = ["<fake_token_around_image>", "<image>", "<global-img>", "<end_of_utterance>"]
    tokenizer = tokenizer_with(folder, marks + places)
    images = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 96}, max_image_size={"longest_edge": 32}
    )
    processor = transformers.Idefics3Processor(
        images, tokenizer, image_seq_len=16, chat_template=template("<image>", "PARTS")
    )
    return processor, transformers.Idefics3Config(
        vision_config=TOWER | {"image_size": 32},
        text_config=text_config("llama", changes),
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )


def lfm2_vl(folder, changes, as_published):
    places = [f"<|img_row_{row}_col_{column}|>" for row in range(1, 11) for column in range(1, 11)]
    tokenizer = tokenizer_with(
        folder,
        places,
        image_token="<image>",
        image_start_token="<|image_start|>",
        image_end_token="<|image_end|>",
        image_thumbnail="<|img_thumbnail|>",
    )
    small = {
        "encoder_patch_size": 4,
        "tile_size": 48,
        "min_image_tokens": 4,
        "max_image_tokens": 32,
    }
    images = transformers.Lfm2VlImageProcessor(**{} if as_published else small)
    processor = transformers.Lfm2VlProcessor(
        images, tokenizer, chat_template=template("<image>", EITHER)
    )
    return processor, transformers.Lfm2VlConfig(
        vision_config=TOWER
        | {"model_type": "siglip2_vision_model", "num_patches": 64}
        | {"patch_size": images.encoder_patch_size, "num_hidden_layers": 3}
        | {"vision_use_head": not as_published},
        text_config=text_config("lfm2", changes),
        projector_hidden_size=80,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
    )


def gemma3(folder, changes, _as_published):
    marks = {
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<image_soft_token>",
    }
    tokenizer = tokenizer_with(folder, [], **marks)
    images = transformers.Gemma3ImageProcessor(size={"height": 64, "width": 64})
    processor = transformers.Gemma3Processor(
        images, tokenizer, image_seq_length=64, chat_template=template("<start_of_image>", EITHER)
    )
    return processor, transformers.Gemma3Config(
        vision_config=TOWER | {"image_size": 64},
        text_config=text_config("gemma3", changes),
        mm_tokens_per_image=64,
        **{f"{name}_index": tokenizer.convert_tokens_to_ids(mark) for name, mark in marks.items()},
    )


def gemma4(folder, changes, as_published):
    marks = {
        "boi_token": "<|image>",
        "eoi_token": "<image|>",
        "image_token": "<|image|>",
        "boa_token": "<|audio>",
        "eoa_token": "<audio|>",
        "audio_token": "<|audio|>",
    }
    tokenizer = tokenizer_with(folder, [], **marks)
    processor = transformers.Gemma4Processor(
        transformers.Gemma4AudioFeatureExtractor(),
        transformers.Gemma4ImageProcessor(
            patch_size=4, max_soft_tokens=280 if as_published else 70
        ),
        tokenizer,
        transformers.Gemma4VideoProcessor(),
        chat_template=template("<|image|>", EITHER),
    )
    heads = {"num_key_value_heads": 3, "head_dim": 24}
    return processor, transformers.Gemma4Config(
        vision_config=TOWER | heads | {"position_embedding_size": 840, "use_clipped_linears": True},
        audio_config=SOUND_TOWER,
        text_config=text_config("gemma4", changes) | {"vocab_size_per_layer_input": 451},
        video_token_id=processor.video_token_id,
        **{f"{name}_id": tokenizer.convert_tokens_to_ids(mark) for name, mark in marks.items()},
    )


def qwen3_5(folder, changes, as_published):
    start, pad, end = marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]
    tokenizer = tokenizer_with(folder, [*marks, "<|video_pad|>"])
    size = {"shortest_edge": 16 * 64, "longest_edge": 90 * 64}
    if as_published:
        size = {"shortest_edge": 1 << 16, "longest_edge": 1 << 24}
    processor = transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessor(patch_size=4, size=size),
        tokenizer,
        transformers.Qwen3VLVideoProcessor(),
        chat_template=template("".join(marks), EITHER),
    )
    rope = {"rope_theta": 100.0, "partial_rotary_factor": 0.5, "mrope_section": [3, 3, 2]}
    tower = {"depth": 2, "num_heads": 3, "num_position_embeddings": 49}
    shared = ("hidden_size", "intermediate_size", "patch_size", "initializer_range")
    token = tokenizer.convert_tokens_to_ids
    return processor, transformers.Qwen3_5Config(
        vision_config={key: TOWER[key] for key in shared}
        | tower
        | {"out_hidden_size": SHAPE["hidden_size"]},
        text_config=text_config("qwen3_5", changes)
        | {"rope_parameters": rope | {"rope_type": "default", "mrope_interleaved": True}},
        image_token_id=token(pad),
        video_token_id=token("<|video_pad|>"),
        vision_start_token_id=token(start),
        vision_end_token_id=token(end),
    )


def write_vision_model(folder, family="smolvlm", changes=None, as_published=False):
    """Writes a checkpoint, and returns its processor and its model.

    `changes` are to the decoder's settings. `as_published` keeps the usual values of the
    processor's settings that GGUF does not hold, which make pictures larger.
    """
    torch.manual_seed(0)
    makers = (smolvlm, lfm2_vl, gemma3, gemma4, qwen3_5)
    processor, config = dict(zip(VISION_MODELS, makers, strict=True))[family](
        folder, changes or {}, as_published
    )
    model = transformers.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        perturb_defaults(model)
        for name, tensor in model.state_dict().items():
            if "projector" in name and tensor.ndim == 2:
                tensor.normal_(0, 0.1)
            # Gemma 4's bounds on its towers' activations start as infinities.
            if name.endswith(("put_min", "put_max")):
                tensor.uniform_(1.5, 2.5).mul_(-1 if name.endswith("min") else 1)
            if name.endswith("position_embedding_table"):
                tensor.normal_(0, 0.3)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return processor, model.eval()


def picture(width, height, seed=0):
    """Blotches of colour, which differ from tile to tile."""
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((width, height))


def image_part(image):
    """From one of Pillow's images, the bytes of a file, or a URL."""
    if isinstance(image, Image.Image):
        file = io.BytesIO()
        image.save(file, "PNG")
        image = file.getvalue()
    if isinstance(image, bytes):
        image = "data:image/png;base64," + base64.b64encode(image).decode()
    return {"type": "image_url", "image_url": {"url": image}}


def sound(seconds, seed=0):
    """A rising tone with noise, at 16 kHz, in values that 16 bits hold exactly."""
    time = np.arange(round(seconds * 16000)) / 16000
    noise = np.random.default_rng(seed).normal(0, 0.05, len(time))
    tone = 0.3 * np.sin(2 * np.pi * (200 + 90 * time) * time) * np.cos(7 * time)
    return (np.round((tone + noise) * 32768) / 32768).astype(np.float32)


def wav_of(samples):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 16000, 0, "NONE", ""))
        writer.writeframes((samples * 32768).astype("<i2").tobytes())
    return file.getvalue()


def sound_part(file):
    data = base64.b64encode(file).decode()
    return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}


def part_of(part):
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return sound_part(wav_of(part)) if isinstance(part, np.ndarray) else image_part(part)


def message(*parts, role="user"):
    """Each part is text, an image, or the samples of a sound."""
    return {"role": role, "content": [part_of(part) for part in parts]}
