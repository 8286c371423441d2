"""Users' numba functions through `sk.run`, with storage, beside loops that store nothing.

Run it on a quiet machine: ``python benchmarks/compiled.py``.
"""

import os
from functools import partial
from typing import NamedTuple

# One thread, as for simkit. jax reads this when it is imported.
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
os.environ["PJRT_NPROC"] = "1"

import jax
import numpy as np
from harness import compare, duration, medians, seconds, through_run
from numba import njit

import simkit as sk
from simkit._engine.replicate.loops.driver import driver_for

jax.config.update("jax_enable_x64", True)

N = 30
T_QUANTILE = 2.045229642132703  # 97.5%, with 29 degrees of freedom.
JAX_BLOCK = 4096
BOUNDARY, MOST_OBSERVATIONS = 5.0, 200


class Interval(NamedTuple):
    estimate: float
    lower: float
    upper: float


class Decision(NamedTuple):
    reject: bool
    estimate: float
    observations: int


def exponentials(rng, n):
    return rng.exponential(1.0, n)


def as_named_tuple(x):
    mean, half = x.mean(), T_QUANTILE * x.std() / (len(x) - 1) ** 0.5
    return Interval(mean, mean - half, mean + half)


def as_dict(x):
    mean, half = x.mean(), T_QUANTILE * x.std() / (len(x) - 1) ** 0.5
    return {"estimate": mean, "lower": mean - half, "upper": mean + half}


def until_a_boundary(rng, n):
    """Observe until the sum leaves a band, as in Wald's test. That takes about 30 observations."""
    x, total = np.empty(n), 0.0
    for i in range(n):
        x[i] = rng.standard_normal()
        total += x[i]
        if abs(total) > BOUNDARY:
            return x[: i + 1]
    return x


def decision(x):
    return Decision(x.sum() > BOUNDARY, x.mean(), len(x))


def compiled_study(dgp, estimator, n, truth):
    dgp = sk.DGP(njit(dgp), truth=truth)
    return sk.Study("compiled", grid={"n": [n]}, dgp=dgp, estimators={"only": njit(estimator)})


def numpy_loop(dgp, estimator, n, replicates):
    rng = np.random.default_rng(0)
    return [estimator(dgp(rng, n)) for _ in range(replicates)]


@jax.jit
def jax_block(number):
    keys = jax.random.split(jax.random.key(number), JAX_BLOCK)
    return jax.vmap(lambda key: as_named_tuple(jax.random.exponential(key, (N,))))(keys)


def with_jax(replicates):
    for number in range(-(-replicates // JAX_BLOCK)):
        jax.block_until_ready(jax_block(number))


def after_compiling(study):
    """Return a study's workload, having run it at a size at which its loops are compiled."""
    workload = through_run(study)
    workload(200_000)
    return workload


def compiling(workload):
    """Print how much longer a run takes if its two loops have yet to be compiled."""
    run = partial(seconds, workload, 200_000)

    def first_run():
        driver_for.cache_clear()
        return run()

    times = medians({"first": first_run, "later": run})
    print(f"compiling the two loops of a study: {duration(times['first'] - times['later'])}")


def main():
    for form, estimator in (("a NamedTuple", as_named_tuple), ("a dict", as_dict)):
        ours = after_compiling(compiled_study(exponentials, estimator, N, truth=1.0))
        peers = {
            "numpy loop": partial(numpy_loop, exponentials, estimator, N),
            "jax.vmap": with_jax,
        }
        compare(f"30 exponentials and a t interval, as {form}", ours, peers, {"numpy loop": 20})
    sequential = until_a_boundary, decision, MOST_OBSERVATIONS
    ours = after_compiling(compiled_study(*sequential, truth=0.0))
    peers = {"numpy loop": partial(numpy_loop, *sequential)}
    compare("a sequential test", ours, peers, {"numpy loop": 20})
    compiling(ours)


if __name__ == "__main__":
    main()
