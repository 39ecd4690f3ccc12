"""The device under test, which scripts/test sets up and names in the environment."""

import contextlib
import os

import numpy as np
from support.library import Model

BACKEND = os.environ.get("SEDUM_TEST_BACKEND", "")
IS_HALF = os.environ.get("SEDUM_TEST_ARITHMETIC") == "f16"
# Whether the runtime is reached through a shim that fails on request.
CAN_FAIL = bool(os.environ.get("SEDUM_TEST_SHIM"))


def tolerance(quant):
    """Quantised weights imply quantised activations and KV caches, which the reference lacks."""
    # QNN takes only one scale for a row, so GGUF's weights are rounded once more for it.
    if quant == "original" and os.environ.get("SEDUM_NPU_PROVIDER", "").startswith("qnn"):
        return 0.07
    return 0.05 if quant != "f32" else 0.02 if IS_HALF else 1e-4


def error(actual, expected):
    """Root-mean-square, as a share of the expected values' own."""
    actual, expected = np.ravel(actual), np.ravel(expected)
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


UNEXPECTED_LOSSES = []


class FallbackCheckedModel(Model):
    """Checks on release that it did not fall back, which would silently test the CPU instead."""

    kind = "model"
    may_fall_back = False

    def release(self):
        if self.handle and not self.may_fall_back and self.describe()["fell_back"]:
            UNEXPECTED_LOSSES.append(self.describe()["backend_reason"])
        super().release()

    __del__ = release


def accelerated(path, **options):
    model = FallbackCheckedModel(path, BACKEND, **options)
    assert model.describe()["backend"] == BACKEND, model.describe()["backend_reason"]
    return model


def assert_ran(model, work):
    description = model.describe()
    assert description["backend"] == BACKEND, description["backend_reason"]
    place = description["placement"][work]
    assert place["backend"] == BACKEND and place["steps"] > 0, place


def assert_fell_back(model):
    model.may_fall_back = True
    description = model.describe()
    assert (description["backend"], description["fell_back"]) == ("cpu", True)
    assert BACKEND in description["backend_reason"]
    assert {place["backend"] for place in description["placement"].values()} == {"cpu"}


@contextlib.contextmanager
def failing(when):
    """With "start" there is no device to be had. With N, it is lost at its Nth job from now."""
    # The shim counts from when the text changes.
    os.environ["SEDUM_TEST_FAULT"] = when if when == "start" else f"{when} {os.urandom(4).hex()}"
    try:
        yield
    finally:
        del os.environ["SEDUM_TEST_FAULT"]
