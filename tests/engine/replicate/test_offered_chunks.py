"""An estimator that offers to compute whole chunks gives the results of its ordinary calls."""

import functools
import warnings

import numpy as np
import pytest
import toys

import simkit as sk
from simkit._spec.chunked import mark_chunked


def first_word(states):
    return (states[:, 0] + states[:, 1] + states[:, 3]) % 1000


def new_estimator():
    @sk.sweeps("m")
    def partial_sums(x, rng, m, shift=0.0, scale=2.0):
        if x[0] > 1.5:
            raise ValueError("too large")
        if x[0] < -1.5:
            warnings.warn("too small", stacklevel=1)
        noise = rng.bit_generator.random_raw() % 1000
        return {"estimate": scale * np.cumsum(x)[m - 1] + shift, "noise": noise}

    return partial_sums


def prepare(example, *, m, shift, scale):
    def of_chunk(x, states):
        # The program is a copy with its own globals, so the list is reached through a library.
        np.chunk_sizes.append(len(x))
        sums = scale * np.cumsum(x, axis=1)[:, m - 1] + shift
        return {"estimate": sums, "noise": first_word(states)}, np.abs(x[:, 0]) <= 1.5

    return of_chunk


@pytest.fixture
def chunk_sizes(monkeypatch):
    monkeypatch.setattr(np, "chunk_sizes", [], raising=False)
    return np.chunk_sizes


def with_and_without(tmp_path, wrap=lambda function: function, **changes):
    """Check that the mark changes nothing in a study's results, and return them."""
    marked = new_estimator()
    mark_chunked(marked, prepare)
    parts = {"grid": {"n": [4], "m": [1, 3]}, "replicates": 100} | changes
    one, other = (
        toys.run(toys.study(estimators={"sums": wrap(function)}, **parts), tmp_path / name)
        for name, function in {"marked": marked, "plain": new_estimator()}.items()
    )
    toys.assert_same(one, other)
    return one


@sk.batched
def batched_normal(rng, n, size):
    return rng.normal(size=(n, size)).T


@pytest.mark.parametrize(
    ("dgp", "score"),
    [(toys.normal, None), (batched_normal, lambda estimate, noise: {"loss": estimate**2 + noise})],
)
def test_chunks_equal_ordinary_calls_with_their_errors_and_warnings(
    tmp_path, chunk_sizes, dgp, score
):
    shifted = functools.partial(functools.partial, shift=0.5)
    results = with_and_without(tmp_path, shifted, dgp=dgp, score=score)
    assert max(chunk_sizes) > 1
    assert len(np.unique(results.replicates.status)) == 3


@pytest.mark.parametrize(
    "dgp",
    [
        lambda rng, n: rng.normal(size=n + rng.integers(300)),
        lambda rng, n: rng.normal(size=n).tolist(),
    ],
)
def test_data_that_cannot_be_stacked_get_ordinary_calls(tmp_path, chunk_sizes, dgp):
    with_and_without(tmp_path, dgp=dgp)
    assert not chunk_sizes


def test_a_wrapper_that_copies_the_mark_is_still_called(tmp_path, chunk_sizes):
    def doubled(estimator):
        @functools.wraps(estimator.__wrapped__)
        def wrapper(x, rng, m):
            return estimator(2 * x, rng, m)

        return wrapper

    with_and_without(tmp_path, doubled)
    assert not chunk_sizes
