from pipeline.cli.stages import SourceCommands
from pipeline.parallel import Executor
from pipeline.stages.commands import build
from pipeline.stages.featurize import feature_option_groups
from pipeline.stages.filter import Filter
from pipeline.stages.ingest import Window

command = SourceCommands(
    build,
    [Window, Filter, *feature_option_groups(), Executor],
    help="Run ingest, filter, featurize and describe in order. `tgn build SOURCE --help` lists the options.",
)
