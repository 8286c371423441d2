"""The local cluster that is kept between runs. It needs Linux, where forking is safe.

The scheduler and dask's client live in a process of their own, the `manager`, so the user's process
has none of dask's threads, settings or listeners. It talks to the manager through a `link`.
`keeping` lends the cluster to a run while the `conditions` of its start still hold. Components run
not in the workers themselves, but in forks of them that last for one run (`pools.forking`).
"""
