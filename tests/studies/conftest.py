import pytest


@pytest.fixture
def no_run_pictures(monkeypatch):
    """Each run's own plot takes longer than its training here."""
    monkeypatch.setattr("pipeline.modelling.training.report_run", lambda *_, **__: None)


@pytest.fixture
def epochs(monkeypatch):
    """Records (batch size, seed, epoch) of all training, and raises what `epochs.errors` holds for it."""
    from tgn_core.engine.trainer import Trainer

    class Record(list):
        errors = {}  # noqa: RUF012

    record, original = Record(), Trainer.train_epoch

    def train_epoch(self, epoch):
        key = self.config.batch_size, self.config.seed, epoch
        if key in record.errors:
            raise record.errors.pop(key)
        record.append(key)
        return original(self, epoch)

    monkeypatch.setattr(Trainer, "train_epoch", train_epoch)
    return record
