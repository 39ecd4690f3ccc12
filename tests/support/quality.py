import torch


def reference_logits(model, tokens):
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()


def divergence(expected, actual):
    """The mean KL divergence between two arrays of logits, in nats."""
    p, q = (torch.tensor(logits).double().log_softmax(-1) for logits in (expected, actual))
    return (p.exp() * (p - q)).sum(-1).mean().item()
