"""`tgn`, which prints on a last line the seconds that it spent in the command's Python function."""

import sys
import time

import pipeline
from pipeline.cli import main

FUNCTIONS = {"filter": "filter_events"}  # the others are named as their commands


def time_function(name: str) -> list[float]:
    function, seconds = getattr(pipeline, name), list[float]()

    def timed(*arguments: object, **options: object) -> object:
        started = time.perf_counter()
        result = function(*arguments, **options)
        seconds.append(time.perf_counter() - started)
        return result

    for module in pipeline, sys.modules[function.__module__]:  # a command takes it from either
        setattr(module, name, timed)
    return seconds


if __name__ == "__main__":
    main.callback()  # type: ignore[misc]  # as in `tgn`, it comes before the heavy imports
    seconds = time_function(FUNCTIONS.get(sys.argv[1], sys.argv[1]))
    main(standalone_mode=False)
    print(*seconds)
