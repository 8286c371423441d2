"""The message of each replicate that failed or warned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Messages(NamedTuple):
    """Messages by cell and replicate. Each distinct text is held once, since most repeat."""

    texts: list[str]
    """The first is "", for a replicate that has no message."""
    numbers: NDArray[np.int32]
    """Positions among `texts`, in the shape of ``status``. They are lazy if that is."""


class MessageNumbers:
    """Numbers the distinct messages as they are met."""

    def __init__(self, texts: Sequence[str] = ("",)) -> None:
        self.texts = list(texts)
        self._number_of = {text: number for number, text in enumerate(texts)}

    def add(self, message: str, numbers: NDArray[np.int32], replicates: NDArray[np.intp]) -> None:
        """Give some replicates a message, on a line after any that they have already."""
        earlier = numbers[replicates]
        for number in np.unique(earlier).tolist():
            text = f"{self.texts[number]}\n{message}" if number else message
            if text not in self._number_of:
                self._number_of[text] = len(self.texts)
                self.texts.append(text)
            numbers[replicates[earlier == number]] = self._number_of[text]
