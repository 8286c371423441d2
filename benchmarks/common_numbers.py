"""What common random numbers save on a power curve, and whether their errors are calibrated.

The curve is that of a one-sided two-sample t test with 50 in each arm, whose exact power is known.
These are ratios of variances and rates of coverage, so they do not depend on the machine's speed.
"""

import numpy as np
import xarray as xr
from scipy import special, stats

import simkit as sk

ARM, ALPHA = 50, 0.025
DEGREES = 2 * ARM - 2
CRITICAL = stats.t.isf(ALPHA, DEGREES)
EFFECTS = np.arange(20, 81) / 100
"""The power rises from 17% to 98% over these, in standard deviations."""
GOAL = 15
SEEDS, TRIALS = 10, 200
"""The calibration has this many runs, each of this many independent trials side by side."""


def exact_power(effect: np.ndarray) -> np.ndarray:
    """Return the power, from the noncentral t law."""
    return stats.nct.sf(CRITICAL, DEGREES, effect * np.sqrt(ARM / 2))


@sk.batched
def trial(rng: np.random.Generator, size: int, effect: float) -> dict[str, np.ndarray]:
    """Draw both arms, and return the test's decision and its chance given the pooled variance."""
    control, treated = rng.normal(size=(2, size, ARM))
    se = np.sqrt((control.var(axis=1, ddof=1) + treated.var(axis=1, ddof=1)) / ARM)
    difference = effect + treated.mean(axis=1) - control.mean(axis=1)
    chance = special.ndtr((effect - CRITICAL * se) / np.sqrt(2 / ARM))
    return {"rejects": difference > CRITICAL * se, "chance": chance}


@sk.batched
def many_trials(rng: np.random.Generator, size: int, effect: float) -> dict[str, np.ndarray]:
    """Return the decisions of independent trials, drawn from their sufficient statistics."""
    shape = size, TRIALS
    z, spread = rng.normal(size=shape), np.sqrt(rng.chisquare(DEGREES, shape) / DEGREES)
    return {"rejects": effect * np.sqrt(ARM / 2) + z > CRITICAL * spread}


def run(dgp: sk.DGP, effects: np.ndarray, replicates: int, seed: int = 0) -> sk.Results:
    """Run one curve in memory."""
    study = sk.Study("power", grid={"effect": effects}, dgp=dgp, replicates=replicates, seed=seed)
    return sk.run(study, root=None, workers=0, progress=False)


def variances_of_steps(results: sk.Results, output: str, stride: int) -> np.ndarray:
    """Return the variance, for one replicate, of the difference between each two neighbours."""
    curve = results.replicates[output].isel(effect=slice(None, None, stride))
    return curve.diff("effect").var("replicate").values


def _median_and_least(ratios: np.ndarray) -> str:
    return f"{np.median(ratios):.1f}x ({ratios.min():.1f}x)"


def show_savings() -> None:
    """Print how many times fewer replicates a difference needs, at several spacings."""
    apart, paired = (
        run(sk.DGP(trial, common=common), EFFECTS, 20_000) for common in ([], "effect")
    )
    print("Times fewer replicates for a difference of neighbours: the median (least) on the curve")
    for stride in (1, 2, 5, 10):
        power = exact_power(EFFECTS[::stride])
        steps, binomial = np.diff(power), power * (1 - power)
        in_theory = (binomial[1:] + binomial[:-1]) / (steps * (1 - steps))
        independent = variances_of_steps(apart, "rejects", stride)
        ratios = independent / variances_of_steps(paired, "rejects", stride)
        with_chance = independent / variances_of_steps(paired, "chance", stride)
        missed = "" if np.median(ratios) >= GOAL else " MISSED"
        print(
            f"  spacing {stride / 100:g}, steps in power of up to {steps.max():.3f}: "
            f"{_median_and_least(ratios)}, goal {GOAL}{missed} | "
            f"in theory {_median_and_least(in_theory)} | "
            f"with the conditional power too {_median_and_least(with_chance)}"
        )


def show_calibration(replicates: int) -> None:
    """Print how the reported errors of paired differences compare with their true ones."""
    effects = 0.5 + np.array([0, 0.0005, 0.002, 0.005, 0.01, 0.02, 0.1])
    dgp = sk.DGP(many_trials, common="effect")
    by_seed = [
        run(dgp, effects, replicates, seed).compare("rejects", along="effect", reference=0.5)
        for seed in range(SEEDS)
    ]
    print(f"Errors of {SEEDS * TRIALS} paired differences, each from {replicates} replicates")
    for effect in effects[1:]:
        found = xr.concat([each.sel(effect=effect) for each in by_seed], "seed")
        change = exact_power(effect) - exact_power(effects[0])
        true_error = np.sqrt(change * (1 - change) / replicates)
        covered = ((found.lower <= change) & (change <= found.upper)).mean()
        relative = found.mcse.values.ravel() / true_error
        low, high = np.quantile(relative, [0.05, 0.95])
        print(
            f"  spacing {effect - effects[0]:.2g}, where {change * replicates:.1f} replicates "
            f"differ: 95% intervals cover {covered:.1%} | MCSE over the true error: root mean "
            f"square {np.sqrt(np.mean(relative**2)):.2f}, middle 90% {low:.2f} to {high:.2f}"
        )


if __name__ == "__main__":
    show_savings()
    show_calibration(replicates=1000)
