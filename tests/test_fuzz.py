"""The fuzz targets still run, and what fuzzing has found stays mended."""

import random

import pytest

from fuzz.targets import TARGETS

FOUND = [("policy_paths", b"z:///n/k")]


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_its_seeds_and_damaged_copies(name):
    run, seeds = TARGETS[name]
    chance = random.Random(0)
    for seed in map(str.encode, seeds):
        run(seed)
        for _ in range(30):
            start, end = (chance.randrange(len(seed)) for _ in range(2))
            run(seed[:start] + seed[end:])


@pytest.mark.parametrize(("name", "data"), FOUND)
def test_what_fuzzing_found(name, data):
    TARGETS[name][0](data)
