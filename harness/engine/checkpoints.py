"""Files of tensors. Opening one runs no code, and a changed byte in it is noticed."""

import pickle
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from harness.engine.model_spec import ModelSpec
from harness.engine.network import Network, build
from harness.progress import say
from harness.store.files import atomic_write
from harness.store.places import CHECKPOINTS, WEIGHTS
from protocols.errors import InputError


def save(state: dict[str, Any], path: Path) -> None:
    with atomic_write(path) as tmp, tmp.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # which hides the OSError of a full disk
            raise error.__context__ or error from None


def _load(path: Path) -> dict[str, Any] | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch writes checksums, and does not read them
                return None
        return torch.load(path, map_location="cpu", weights_only=True)
    except zipfile.BadZipFile, RuntimeError, OSError, EOFError, pickle.UnpicklingError:
        return None


def save_checkpoint(state: dict[str, Any], folder: Path) -> None:
    newest, before = (folder / name for name in CHECKPOINTS)
    if newest.exists():
        newest.replace(before)
    save(state, newest)


def last_good_checkpoint(folder: Path) -> dict[str, Any] | None:
    for path in filter(Path.exists, (folder / name for name in CHECKPOINTS)):
        if state := _load(path):
            return state
        say(f"{path} is damaged, so training goes on from an earlier state.")
        path.unlink()  # or the next save would put it in the good one's place
    return None


def load_trained(spec: ModelSpec, folder: Path, device: torch.device) -> Network:
    """Loads a finished training as a network that is ready for inference."""
    network = build(replace(spec, pretrained=None))
    if list(network.parameters()):  # a classical detector has none
        if (weights := _load(folder / WEIGHTS)) is None:
            raise InputError(
                f"{folder / WEIGHTS} is missing or damaged, or holds more than tensors.",
                "Restore it, or delete its folder to have the model trained again.",
            )
        network.detector.load_state_dict(weights)
    return network.deployed().to(device)
