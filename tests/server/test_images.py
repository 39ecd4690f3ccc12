"""Image parts in chat completions."""

import numpy as np
import openai
import pytest
import torch
from media.pictures import noise, saved
from server.client import chat, refusal
from support.vision_models import image_part, message, picture


def first_logprob(client, *parts):
    reply = client.chat.completions.create(
        model="multimodal", messages=[message(*parts)], max_tokens=1, temperature=0, logprobs=True
    )
    return reply.choices[0].logprobs.content[0].logprob, reply.usage.prompt_tokens


def test_the_client_gets_the_models_answer_about_each_image(mixed_server, tiny_multimodal):
    _, processor, original = tiny_multimodal
    seen = []
    for image in (picture(70, 50, seed=1), picture(70, 50, seed=2)):
        text = processor.apply_chat_template([message(image, "What?")], add_generation_prompt=True)
        inputs = processor(text=text, images=[image], return_tensors="pt")
        with torch.no_grad():
            expected = original(**inputs).logits[0, -1].log_softmax(-1).max().item()
        logprob, tokens = first_logprob(mixed_server.openai(), image, "What?")
        assert tokens == inputs["input_ids"].shape[1]
        assert logprob == pytest.approx(expected, abs=1e-3)
        seen.append(logprob)
    assert not np.isclose(*seen, atol=1e-3)


def test_a_stream_about_images_is_the_plain_answer(mixed_server):
    asked = message(picture(40, 30), "and", picture(9, 40))
    asked["content"][0]["image_url"]["detail"] = "high"
    request = {"model": "multimodal", "messages": [asked], "max_tokens": 6, "temperature": 0}
    create = mixed_server.openai().chat.completions.create
    pieces = [chunk.choices[0].delta.content or "" for chunk in create(**request, stream=True)]
    assert "".join(pieces) == create(**request).choices[0].message.content != ""


def test_several_phone_photos_fit_in_a_request(mixed_server):
    photo = saved(noise(4032, 3024), "JPEG", quality=80)
    assert 4 * len(photo) * 4 // 3 > 32 << 20
    one, four = (first_logprob(mixed_server.openai(), *[photo] * n)[1] for n in (1, 4))
    assert four > 3 * one


def test_only_data_urls_are_taken(mixed_server, tmp_path):
    path = tmp_path / "own.png"
    picture(8, 8).save(path)
    for url in (f"{mixed_server.url}/icon.svg", path.as_uri(), str(path), "sedum-image:00", "", 1):
        for spelling in ({"image_url": {"url": url}}, {"image_url": url}, {"url": url}):
            parts = [{"type": "text", "text": "a"}, {"type": "image_url"} | spelling]
            error = refusal(mixed_server.ask(chat(parts, model="multimodal")), 400)
            assert error["param"] == "messages[0].content[1].image_url.url"
            assert "data:image/png;base64," in error["message"]


@pytest.mark.parametrize(
    ("model", "image", "words"),
    [
        ("multimodal", b"hello", "not a JPEG, PNG, WebP, GIF, HEIC or AVIF"),
        ("multimodal", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC image is damaged"),
        ("multimodal", "data:image/png;base64,a*c=", "not valid base64"),
        ("multimodal", saved(noise(60, 40), "PNG")[:-500], "damaged or cut short"),
        ("tiny", picture(8, 8), "image"),
    ],
    ids=["text", "heic", "base64", "cut", "blind"],
)
def test_a_bad_image_is_the_clients_fault(mixed_server, model, image, words):
    with pytest.raises(openai.BadRequestError, match=words):
        mixed_server.openai().chat.completions.create(model=model, **chat([image_part(image)]))
