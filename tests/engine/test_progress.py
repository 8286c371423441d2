import importlib

import pytest

from simkit._engine.progress import Progress


@pytest.mark.parametrize("kernel_is_running", [False, True])
def test_importing_ipykernel_does_not_make_a_notebook(kernel_is_running, monkeypatch, capsys):
    kernel = importlib.import_module("ipykernel.kernelbase").Kernel
    if kernel_is_running:
        monkeypatch.setattr(kernel, "initialized", lambda: True)
    with Progress("s").bar(total=10, done=0, shown=True) as advance:
        advance(10, 0)
    assert ("100%|" in capsys.readouterr().err) == kernel_is_running
