import statistics
import sys
import time

import torch

BLOCK = 16


def time_launches(launch):
    """Print the median seconds of three checked launches, at the shape on the command line."""
    x, seconds = torch.randn(*map(int, sys.argv[1:])), []
    for _ in range(3):
        y, started = torch.zeros_like(x), time.perf_counter()
        launch(x, y)
        seconds.append(time.perf_counter() - started)
        torch.testing.assert_close(y, x.softmax(-1))
    print(statistics.median(seconds))
