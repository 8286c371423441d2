"""The jobs that a batch system, such as SLURM, runs for a profile.

`keeping` decides when a job is submitted, replaced or given up, and `system` does so through
dask-jobqueue. `scripts`, `directives` and `paths` write what a job runs and asks for. A job's
`logs` and the system's `listing` of jobs show whether it has ended.
"""
