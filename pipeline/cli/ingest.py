from pipeline.cli.stages import SourceCommands
from pipeline.parallel import Executor
from pipeline.stages.commands import ingest
from pipeline.stages.ingest import Window

command = SourceCommands(
    ingest,
    [Window, Executor],
    help="Read raw files into events. `tgn ingest SOURCE --help` lists the options.",
)
