"""Recognises scipy's distributions, whose frozen kinds have no public base class."""

_DISTRIBUTION_MODULES = (
    "scipy.stats._distn_",
    "scipy.stats._distribution_",
    "scipy.stats._continuous_",
    "scipy.stats._discrete_",
    "scipy.stats._multivariate",
    "scipy.stats._new_dist",
)


def is_distribution(value: object) -> bool:
    """Whether a value is a distribution of ``scipy.stats``, frozen or not."""
    return type(value).__module__.startswith(_DISTRIBUTION_MODULES)
