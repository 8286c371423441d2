import numpy as np
import toys


def test_the_seed_sequence_can_be_read_and_rebuilt_without_moving_the_stream(tmp_path):
    def rebuilding(x, rng):
        seed = rng.bit_generator.seed_seq
        rebuilt = np.random.SeedSequence(
            seed.entropy, spawn_key=seed.spawn_key, pool_size=seed.pool_size
        )
        child = np.random.Generator(np.random.SFC64(rebuilt.spawn(1)[0]))
        return {"own": rng.random(), "child": child.random(), "spawned": seed.n_children_spawned}

    def spawning(x, rng):
        return {"own": rng.random(), "child": rng.spawn(1)[0].random(), "spawned": 0}

    one, other = (
        toys.run(toys.study(estimators={"e": estimator}), tmp_path / estimator.__name__)
        for estimator in (rebuilding, spawning)
    )
    toys.assert_same(one, other)
    assert len(np.unique(one.replicates.child)) == 40
