"""Imported by the process from which commands are forked. It loads every library and compiled kernel,
and makes the demo smaller.
"""

import contextlib
import gc
import tempfile
from functools import partial

import pytest  # noqa: F401  (each fork imports the main script again)
from click.testing import CliRunner

from pipeline.cli import COMMANDS, main
from pipeline.modelling import demonstration
from tests.faults.folders import BUILD, TRAIN, write_inputs

demonstration.EPOCHS = 1
demonstration.build = partial(demonstration.build, features="none")
demonstration.write_yelp_dump = partial(demonstration.write_yelp_dump, reviews=600, users=20, businesses=20)

for name in COMMANDS:
    main.get_command(None, name)
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    write_inputs()
    for line in BUILD, f"{TRAIN} -o run", "evaluate run", "baseline data", "demo":
        CliRunner().invoke(main, line.split(), catch_exceptions=False)
gc.freeze()
