"""However a program is written, edited and run, simkit gives what a plain loop gives."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import toys
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from idioms import IDIOMS, filled, with_site_packages

PROGRAMS = int(os.environ.get("SIMKIT_PROGRAMS", 3))
LEVELS, REPLICATES, MORE = ["a", "b", "c"], 60, 75

ESTIMATOR = """
def with_{name}(x, case):
    return {name}(x) if case == {level!r} and x[0] > {threshold} else x[0]
"""
# The streams are built from numpy's public parts, so that the loop owes nothing to simkit.
PLAIN_LOOP = """
def plain_loop(count):
    import hashlib, json
    key = hashlib.blake2b(b'[0, "", {}, "dgp", ""]', digest_size=16).digest()
    def data(replicate):
        words = np.random.Philox(key=int.from_bytes(key, "little"), counter=replicate).random_raw(4)
        bits = np.random.SFC64()
        bits.state = bits.state | {"state": {"state": words}}
        return draw(np.random.Generator(bits))
    return [[[float(fit(data(r), case)) for r in range(count)] for fit in ESTIMATORS.values()]
            for case in LEVELS]
"""
MAIN = """
def main():
    import json, sys
    found = []
    for root, workers, count in json.loads(sys.argv[1]):
        if root is None:
            found.append(plain_loop(count))
        else:
            import simkit as sk
            study = sk.Study("s", grid={"case": LEVELS}, dgp=draw, estimators=ESTIMATORS)
            results = sk.run(study, root=root, workers=workers, replicates=count, progress=False)
            found.append(results.replicates.estimate.values.tolist())
    print(json.dumps(found))
main()
"""


def write_program(folder, places, numbers):
    """Write a program with each idiom behind one level, and return its environment."""
    source = f"import numpy as np\nLEVELS = {LEVELS}\ndef draw(rng): return rng.normal(size=3)\n"
    environment = with_site_packages(folder)
    for name, (level, threshold) in places.items():
        code, files, variables = IDIOMS[name]
        source += filled(code, numbers[name])
        source += ESTIMATOR.format(name=name, level=level, threshold=threshold)
        for path, text in files.items():
            file, text = folder / path, filled(text, numbers[name])
            if not file.exists() or file.read_text() != text:
                toys.write(file, text)
        environment |= {key: filled(value, numbers[name]) for key, value in variables.items()}
    estimators = ", ".join(f"{name!r}: with_{name}" for name in places)
    toys.write(folder / "s.py", f"{source}\nESTIMATORS = {{{estimators}}}\n{PLAIN_LOOP}{MAIN}")
    return environment


def in_a_process(folder, environment, *runs):
    command = [sys.executable, "-B", "s.py", json.dumps(runs)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [np.array(values) for values in json.loads(done.stdout)]


# Above 1.5 lie 7% of the replicates, so an idiom there is on a rare branch.
PLACE = st.tuples(st.sampled_from(LEVELS), st.sampled_from([-9, 1.5]))


@pytest.mark.processes
@settings(max_examples=PROGRAMS, phases=[Phase.explicit, Phase.generate])
@example(places=dict.fromkeys(IDIOMS, ("c", 1.5)), edits=[True] * len(IDIOMS), workers=[1, 0, 1])
@given(
    places=st.dictionaries(st.sampled_from(list(IDIOMS)), PLACE, min_size=1, max_size=6),
    edits=st.lists(st.booleans(), min_size=6, max_size=6).filter(any),
    workers=st.lists(st.sampled_from([0, 1, 2]), min_size=3, max_size=3),
)
def test_every_way_of_running_equals_a_plain_loop(tmp_path_factory, places, edits, workers):
    folder = tmp_path_factory.mktemp("program")
    numbers = dict.fromkeys(places, 2.0)
    environment = write_program(folder, places, numbers)
    (plain,) = in_a_process(folder, environment, (None, 0, REPLICATES))
    (first,) = in_a_process(folder, environment, ("rerun", workers[0], REPLICATES))
    np.testing.assert_array_equal(first, plain)
    shutil.copytree(folder / "rerun", folder / "grown")

    edited = [name for name, edit in zip(places, edits, strict=False) if edit] or list(places)[:1]
    environment = write_program(folder, places, numbers | dict.fromkeys(edited, 3.5))
    (expected,) = in_a_process(folder, environment, (None, 0, MORE))
    changed = (expected[..., :REPLICATES] != plain).any(axis=(0, 2))
    assert changed.tolist() == [name in edited for name in places]
    for found in in_a_process(
        folder,
        environment,
        ("rerun", workers[1], REPLICATES),
        ("grown", workers[2], MORE),
        ("here", 0, MORE),
        ("on workers", 1, MORE),
    ):
        np.testing.assert_array_equal(found, expected[..., : found.shape[-1]])
