from .acquire.download import download as download
from .acquire.snowball import collect_twitter as collect_twitter
from .acquire.synthetic import write_yelp_dump as write_yelp_dump
from .exports.folder import export as export
from .modelling.classification import classify as classify
from .modelling.demonstration import demo as demo
from .modelling.evaluation import evaluate as evaluate
from .modelling.predictions import embed as embed
from .modelling.predictions import predict as predict
from .modelling.training import train as train
from .stages.commands import build as build
from .stages.commands import describe as describe
from .stages.commands import featurize as featurize
from .stages.commands import ingest as ingest
from .stages.filter import filter_events as filter_events
from .stages.rebuilding import rebuild as rebuild
from .stages.sharing import share as share
from .studies.baseline import baseline as baseline
from .studies.compare import compare as compare
from .studies.simulate import simulate as simulate
from .studies.sweep import sweep as sweep

__version__: str
