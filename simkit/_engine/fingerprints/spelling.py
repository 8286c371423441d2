"""Guesses which names some code could put together from the texts that it has."""

import re
from collections.abc import Iterable


class Spelling:
    """The words of some texts. From "fit_" and "Ridge", code could spell ``fit_ridge``."""

    def __init__(self, texts: Iterable[object]) -> None:
        self._words = {word for text in texts for word in _words_in(str(text))}

    def spells(self, name: str) -> bool:
        """Whether each word of a name is a word of the texts, or several of them joined."""
        return all(map(self._can_be_joined, _words_in(name)))

    def _can_be_joined(self, word: str) -> bool:
        joinable_lengths = [0]  # Of the beginnings of the word.
        for length in range(1, len(word) + 1):
            if any(word[start:length] in self._words for start in joinable_lengths):
                joinable_lengths.append(length)
        return len(word) in joinable_lengths


def _words_in(text: str) -> list[str]:
    """Return the runs of letters and digits in a text, in lower case."""
    return re.findall(r"[^\W_]+", text.casefold())
