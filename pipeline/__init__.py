"""From a raw dump to a temporal graph and a trained model: one function for each `tgn` command."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and load on first use, which keeps `tgn --help` quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
