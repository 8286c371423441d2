"""A replicate that reads a little of a large setup, against loops that share it and that copy it.

simkit's time includes a share of making the setup, and of the copies that a run's checks make.
"""

import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from harness import duration, medians, seconds, through_run
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor

import simkit as sk

NUMBERS = 12_500_000  # 100 MB.
ITEMS = 1_000_000
REPLICATES = 2000


class Population:
    def __init__(self, values):
        self.values = values


@dataclass
class Design:
    values: object


def fitted(model, size):
    X = np.random.default_rng(0).random((size, 2))
    return model.fit(X, X.sum(axis=1))


def frame(size):
    return pd.DataFrame(np.ones((size // 5, 5)))


def row(title, make, size, read):
    def draw(rng, setup):
        return float(read(setup, rng.integers(100)))

    def loop(protect, replicates):
        rng = np.random.default_rng(0)
        return [draw(rng, protect(setup)) for _ in range(replicates)]

    setup = make(size)
    ours = through_run(sk.Study("setups", grid={}, dgp=sk.DGP(draw, setup=partial(make, size))))
    ours(2)  # Imports what a run needs.
    times = medians(
        {
            "simkit": lambda: seconds(ours, REPLICATES) / REPLICATES,
            "bare loop": lambda: seconds(partial(loop, lambda same: same), 200) / 200,
            "deep copies": lambda: seconds(partial(loop, copy.deepcopy), 2) / 2,
        }
    )
    print(f"{title}:", " | ".join(f"{name} {duration(t)}" for name, t in times.items()), flush=True)


def predict(model, index):
    return model.predict([[index / 100, 0.5]])[0]


if __name__ == "__main__":
    row("100 MB in an object", lambda n: Population(np.ones(n)), NUMBERS, lambda s, i: s.values[i])
    row(
        "a sparse matrix of 100 MB",
        partial(sparse.eye_array, format="csr"),
        NUMBERS // 2,
        lambda s, i: s.data[i],
    )
    row(
        "the same in a dataclass in a dict",
        lambda n: {"design": Design(sparse.eye_array(n, format="csr"))},
        NUMBERS // 2,
        lambda s, i: s["design"].values.data[i],
    )
    row(
        "a frame of 100 MB in an object",
        lambda n: Population(frame(n)),
        NUMBERS,
        lambda s, i: s.values.iat[i, 0],
    )
    row("a list of a million", lambda n: list(range(n)), ITEMS, lambda s, i: s[i])
    row("a dict of a million", lambda n: dict.fromkeys(range(n), 1.0), ITEMS, lambda s, i: s[i])
    row("k-NN fitted to 300,000 rows", partial(fitted, KNeighborsRegressor()), 300_000, predict)
    row(
        "ten trees fitted to 20,000 rows",
        partial(fitted, RandomForestRegressor(10, random_state=0)),
        20_000,
        predict,
    )
