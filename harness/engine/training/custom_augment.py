"""Runs the user's own augmentation, and checks what it returns."""

import importlib
import random
import threading
import traceback
from typing import Any

import numpy as np
import torch

from harness.engine.model_spec import UserCode
from harness.engine.user_modules import user_modules
from harness.geometry import area
from protocols.errors import InputError
from protocols.recipe import CustomAugmentation

CONTRACT = (
    "It must take (rng, pixels, boxes) and return (pixels, boxes): uint8 pixels of shape "
    "(height, width, 3), and boxes of shape (ships, 4) as x0, y0, x1, y1 in those pixels."
)
_global_generators = threading.Lock()


class UserAugmentation:
    """The function runs from its file's text at launch, whatever has become of the file since."""

    def __init__(self, settings: CustomAugmentation, code: UserCode) -> None:
        self.settings, self.code = settings, code
        try:
            with user_modules(code):
                module = importlib.import_module(code.imports[0])
            self.function = getattr(module, settings.function.rpartition(":")[2])
        except Exception as error:  # the user's code may raise anything
            raise self._refusal(f"cannot be loaded: {self._cause(error)}") from error

    def __call__(
        self, rng: np.random.Generator, pixels: np.ndarray, boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Boxes are cut at the image's edge, and a box that lies outside the image is dropped."""
        seed = int(rng.integers(2**32))
        with _global_generators:  # libraries draw from these, and a sample must be repeatable
            random.seed(seed)
            np.random.seed(seed)
            torch.default_generator.manual_seed(seed)
            try:
                result = self.function(rng, pixels, boxes, **self.settings.options)
            except Exception as error:
                raise self._refusal(f"failed: {self._cause(error)}") from error
        pixels, boxes = self._checked(result)
        boxes = boxes.clip(0, [pixels.shape[1], pixels.shape[0]] * 2)
        return np.ascontiguousarray(pixels), boxes[area(boxes) > 0]

    def _checked(self, result: Any) -> tuple[np.ndarray, np.ndarray]:
        try:
            pixels, boxes = result
            pixels, boxes = np.asarray(pixels), np.asarray(boxes, float)
        except TypeError, ValueError:
            raise self._refusal("did not return a pair of arrays") from None
        is_image = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,)) and pixels.size
        if pixels.dtype != np.uint8 or not is_image:
            raise self._refusal(f"returned {pixels.dtype} pixels of shape {pixels.shape}")
        if boxes.size and boxes.shape[1:] != (4,):
            raise self._refusal(f"returned boxes of shape {boxes.shape}")
        boxes = boxes.reshape(-1, 4)
        is_box = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] >= boxes[:, :2]).all(axis=1)
        if not is_box.all():
            box = boxes[~is_box][0].round(1).tolist()
            raise self._refusal(f"returned the box {box}, which is inverted or not finite")
        return pixels, boxes

    def _cause(self, error: Exception) -> str:
        files = {str(path) for path, _ in self.code.sources.values()}
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in files]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        return traceback.format_exception_only(error)[0].splitlines()[0] + place

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"the augmentation {self.settings.function} {problem}.", CONTRACT)
