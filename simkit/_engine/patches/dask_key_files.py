"""Closes the files in which dask-jobqueue hands a run's TLS key to its jobs.

dask-jobqueue leaves those temporary files open until its cluster is collected, which may be long
after simkit has removed their folder. Python 3.11 then prints a traceback for each of them.
"""

_ATTRIBUTES = ("_job_ca_file", "_job_cert", "_job_key")


def close_key_files(cluster: object) -> None:
    """Close and so delete a cluster's key files. Without TLS, it has none."""
    for attribute in _ATTRIBUTES:
        file = getattr(cluster, attribute, None)
        if file is not None:
            file.close()
