"""Where tasks run: this process, a supervised child, or a dask cluster.

A `session` gives a study a pool, and `dispatch` keeps that pool busy. `cluster` and `jobqueue`
start the dask clusters that `config` and `profiles` describe, and `batch` has their jobs. A
`cluster_pool` hands its tasks, `sealed`, to a carrier such as `dask_carrier`.
"""
