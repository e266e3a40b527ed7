"""The search of `tune`, and its reading of the profiler, on figures alone."""

import math

import pytest

from pypto_op.bench import search
from pypto_op.worker import kernel_times

SIZES = [1, 2, 4, 8, 16, 32, 64]


def searched(cost, start, count=1):
    times = {start: cost(*start)}
    while points := search.next_points([SIZES] * len(start), times, count):
        assert times.keys().isdisjoint(points)
        times |= {point: cost(*point) for point in points}
    return search.best_of(times), len(times)


@pytest.mark.parametrize("count", [1, 2, 8])
def test_sizes_that_gain_only_together_are_found_without_trying_all(count):
    best, trials = searched(lambda block, tile, other: 64 / min(block, tile) + abs(other - 4), (2, 2, 16), count)
    assert (best, trials < len(SIZES) ** 3 / 3) == ((64, 64, 4), True)


def test_a_refused_size_does_not_hide_a_better_one_behind_it():
    assert searched(lambda block: math.inf if block == 8 else 64 / block, (4,))[0] == (64,)


def test_noise_does_not_displace_the_sizes_in_use():
    assert searched(lambda block: 100 - block / 100, (4,))[0] == (4,)


def test_a_call_takes_as_long_as_the_device_is_busy_with_it(tmp_path):
    def times(*rows):
        table = tmp_path / "table.csv"
        table.write_text("\n".join(["Name,Accelerator Core,Start Time(us),Duration(us)", *rows]))
        return kernel_times.microseconds_of_each(table, calls=2)

    first = (
        "PYPTO_k,AI_CPU,1760000000000000.001,50",
        "PYPTO_k,MIX_AIC,1760000000000002.001\t,4.5",
        "Add,AI_CPU,1760000000000005.501,2",
    )
    second = "PYPTO_k,MIX_AIC,1760000000000100,3", "Add,AI_CPU,1760000000000200,2"
    assert times(*second, *first) == [5.5, 5]
    assert times(*first, second[0]) == times() == []
