"""Hands figures to pyplot, so that ``plt.show`` and ``plt.savefig`` find them."""

import functools
import weakref
from collections import deque

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

_MOST_OPEN = 10
"""pyplot keeps a figure until it is closed, and warns at twenty. Half are left for the user's."""
_latest: deque[weakref.ref[Figure]] = deque()


@functools.cache
def load_backend() -> None:
    """Have pyplot load the user's backend, as its first figure would.

    A notebook's backend changes some settings as it loads. If that happened inside the theme, they
    would be undone at its end, and the notebook would stop showing figures.
    """
    plt.switch_backend(plt.get_backend())


def make_current(figure: Figure) -> None:
    """Make a figure pyplot's current one, and close the oldest of simkit's if there are many.

    A closed figure can still be changed, saved and shown through its own methods.
    """
    if figure.canvas.manager is None:
        # Before matplotlib 3.11, pyplot takes on only the figures that it has asked for itself.
        plt.figure(FigureClass=lambda **_options: figure)  # type: ignore[arg-type]
    else:
        plt.figure(figure)
    if weakref.ref(figure) in _latest:
        _latest.remove(weakref.ref(figure))
    _latest.append(weakref.ref(figure))
    if len(_latest) > _MOST_OPEN and (oldest := _latest.popleft()()) is not None:
        plt.close(oldest)


def close_if_inline(figure: Figure) -> None:
    """Keep a notebook from showing a figure again, with all the open ones, at the end of a cell."""
    if plt.get_backend().endswith("inline"):
        plt.close(figure)
