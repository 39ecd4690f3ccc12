"""Random LoRA adapters, written by PEFT."""

import peft
import torch


def write_adapter(base, folder, **options):
    """Gives the base with the adapter, which it changes in place."""
    model = peft.get_peft_model(base, peft.LoraConfig(**{"r": 4, "lora_alpha": 6} | options))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder, save_embedding_layers=False)
    return model.eval()
