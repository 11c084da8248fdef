from pipeline.cli.sources import SourceCommands
from pipeline.stages.attributes import Attributes
from pipeline.stages.commands import build
from pipeline.stages.featurize import feature_option_groups
from pipeline.stages.filter import Filter
from pipeline.stages.ingest import Window
from pipeline.workers.parallel import Executor

command = SourceCommands(
    build,
    [Window, Attributes, Filter, *feature_option_groups(), Executor],
    help="Run ingest, filter, featurize and describe in order. `tgn build SOURCE --help` lists the options.",
)
