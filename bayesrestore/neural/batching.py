"""Joins the calls that several threads make at once into one batch."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import torch
from torch import Tensor


class _Call(NamedTuple):
    images: Tensor
    levels: Tensor
    answer: Future[Tensor]


class Batcher:
    """Whichever thread next gets the device serves all who are waiting, so none waits in vain."""

    def __init__(self, run: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.run = run
        self.waiting: deque[_Call] = deque()
        self.device = threading.Lock()

    def __call__(self, images: Tensor, levels: Tensor) -> Tensor:
        call = _Call(images, levels, Future())
        self.waiting.append(call)
        with self.device:
            if not call.answer.done():
                by_shape: dict[torch.Size, list[_Call]] = {}
                while self.waiting:
                    other = self.waiting.popleft()
                    by_shape.setdefault(other.images.shape[1:], []).append(other)
                for calls in by_shape.values():
                    self._serve(calls)
        return call.answer.result()

    def _serve(self, calls: list[_Call]) -> None:
        try:
            images, levels = [call.images for call in calls], [call.levels for call in calls]
            answers = self.run(torch.cat(images), torch.cat(levels)).split(list(map(len, images)))
        except BaseException as error:  # each caller raises it, and none is left waiting
            for call in calls:
                call.answer.set_exception(error)
        else:
            for call, answer in zip(calls, answers, strict=True):
                call.answer.set_result(answer)
