"""From a model's name to its class. A stored name never makes us import a module."""

from inspect import isclass
from pkgutil import resolve_name

from tgn_core.config import MODELS, TrainConfig
from tgn_core.models.interface import Model
from tgn_core.support.errors import TgnError

Named = str | type[Model] | None  # as the user gave it


def model_class(config: TrainConfig, named: Named = None) -> type[Model]:
    """The class of `config.model`, which must be a registered one or be `named` by the user again."""
    if config.model in MODELS:
        if named not in (None, config.model, MODELS[config.model]):
            raise TgnError(f"The run has the model {config.model}. Leave out --model.")
        return MODELS[config.model]
    if named is None:
        raise TgnError(
            f"The run has the model {config.model}, which is imported only if you name it. "
            f"If you trust that code, pass --model {config.model}."
        )
    try:
        found = resolve_name(named) if isinstance(named, str) else named
    except (ImportError, AttributeError, ValueError) as error:
        raise TgnError(
            f"Cannot import {named} ({error}). Install it, or add its folder to PYTHONPATH."
        ) from error
    if not (isclass(found) and issubclass(found, Model)):
        raise TgnError(f"{named} is not a subclass of tgn_core.Model.")
    return found
