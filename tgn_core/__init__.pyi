from .config import TrainConfig as TrainConfig
from .data.dataset import load_graph as load_graph
from .data.graph import Graph as Graph
from .data.splits import split_graph as split_graph
from .run import Run as Run
from .run import load_run as load_run
from .support.errors import TgnError as TgnError
