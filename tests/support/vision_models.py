"""Tiny random vision checkpoints, written by Transformers as it writes real ones."""

import base64
import copy
import io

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
PARTS = (
    "{% for part in message['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else IMAGE }}"
    "{% endfor %}"
)
EITHER = "{% if message['content'] is string %}{{ message['content'] }}{% else %}PARTS{% endif %}"
VISION_MODELS = ["smolvlm", "lfm2_vl", "gemma3"]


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


def text_config(name):
    config = copy.deepcopy(SHAPE | FAMILIES[name] | {"vocab_size": 451, "pad_token_id": 0})
    # Transformers' vision model leaves this out.
    config.pop("final_logit_softcapping", None)
    return config | {"model_type": config.pop("family", "llama")}


def smolvlm(folder):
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
        text_config=text_config("llama"),
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )


def lfm2_vl(folder):
    places = [f"<|img_row_{row}_col_{column}|>" for row in range(1, 11) for column in range(1, 11)]
    tokenizer = tokenizer_with(
        folder,
        places,
        image_token="<image>",
        image_start_token="<|image_start|>",
        image_end_token="<|image_end|>",
        image_thumbnail="<|img_thumbnail|>",
    )
    images = transformers.Lfm2VlImageProcessor(
        encoder_patch_size=4, tile_size=48, min_image_tokens=4, max_image_tokens=32
    )
    processor = transformers.Lfm2VlProcessor(
        images, tokenizer, chat_template=template("<image>", EITHER)
    )
    return processor, transformers.Lfm2VlConfig(
        vision_config=TOWER | {"model_type": "siglip2_vision_model", "num_patches": 64},
        text_config=text_config("lfm2"),
        projector_hidden_size=80,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
    )


def gemma3(folder):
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
        text_config=text_config("gemma3"),
        mm_tokens_per_image=64,
        **{f"{name}_index": tokenizer.convert_tokens_to_ids(mark) for name, mark in marks.items()},
    )


def write_vision_model(folder, family="smolvlm"):
    """Writes a checkpoint, and returns its processor and its model."""
    torch.manual_seed(0)
    processor, config = {"smolvlm": smolvlm, "lfm2_vl": lfm2_vl, "gemma3": gemma3}[family](folder)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        perturb_defaults(model)
        for name, tensor in model.state_dict().items():
            if "projector" in name and tensor.ndim == 2:
                tensor.normal_(0, 0.1)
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


def message(*parts, role="user"):
    """Each part is text or an image."""
    content = [
        {"type": "text", "text": part} if isinstance(part, str) else image_part(part)
        for part in parts
    ]
    return {"role": role, "content": content}
