from pipeline.cli.sources import SourceCommands
from pipeline.stages.attributes import Attributes
from pipeline.stages.commands import ingest
from pipeline.stages.ingest import Window
from pipeline.workers.parallel import Executor

command = SourceCommands(
    ingest,
    [Window, Attributes, Executor],
    help="Read raw files into events. `tgn ingest SOURCE --help` lists the options.",
)
