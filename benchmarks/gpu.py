"""Everything that needs a GPU: the CUDA tests, then the trainer and BERT beside their peers.

    python -m benchmarks.gpu
    python -m benchmarks.gpu --device cpu --scale 0.02    # a rehearsal

All data is generated and BERT's weights are random, so it needs no network. A part that fails does not stop
the others.
"""

import subprocess
import sys
import time

import click

TESTS = "tests/core/test_devices.py tests/twitter/test_bert.py"
PART_SECONDS = 190  # so that the three parts end within ten minutes


@click.command(help=__doc__)
@click.option("--device", default="cuda")
@click.option("--scale", default=1.0, help="A factor on the amount of data.")
def main(device: str, scale: float) -> None:
    events, texts, batches = (max(1, round(scale * count)) for count in (160_000, 40_000, 100))
    parts = [
        f"pytest -q -m cuda {TESTS}".split(),
        f"benchmarks.trainer --device {device} --events {events} --rounds 1 --epochs 2 --brief".split(),
        f"benchmarks.bert --device {device} --texts {texts} --batches {batches} --model random".split(),
    ]
    failed = [part[0] for part in parts if not succeeds(part)]
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


def succeeds(part: list[str]) -> bool:
    print(f"\n== {part[0]}", flush=True)
    started = time.perf_counter()
    try:
        return not subprocess.run([sys.executable, "-m", *part], timeout=PART_SECONDS).returncode
    except subprocess.TimeoutExpired:
        return False
    finally:
        print(f"== {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
