"""The lecture's link predictor: logistic regression on the structure around a pair."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from pipeline.structure.network import Network, NetworkScorer
from pipeline.studies.pairs import WeightedPairs
from tgn_core.data.graph import Ids
from tgn_core.support.errors import TgnError

LOGISTIC = "logistic"
PLAIN_SCORES: dict[str, NetworkScorer] = {
    "common-neighbours": Network.common_neighbours,
    "jaccard": Network.jaccard,
    "adamic-adar": Network.adamic_adar,
    "preferential-attachment": Network.preferential_attachment,
}
NAMED_COMMUNITIES = 12  # the rest share their features
# A hub's measures, if larger than this, would make Newton's method fail; they are counted in larger units.
LARGEST_MEASURE = 10_000


class Predictor:
    """Each fit starts from the last one, so the networks must share their nodes and communities."""

    def __init__(self, network: Network) -> None:
        self.model = LogisticRegression(solver="newton-cholesky", warm_start=True)
        self.units: dict[str, float] = {}
        self.group = np.minimum(network.community, NAMED_COMMUNITIES)
        first, second = np.triu_indices(self.group.max() + 1)
        self.column = np.zeros((self.group.max() + 1,) * 2, np.int32)
        self.column[first, second] = self.column[second, first] = np.arange(len(first))
        names = [*map(str, range(NAMED_COMMUNITIES)), "smaller"]
        self.categories = [
            f"communities {names[a]} and {names[b]}" for a, b in zip(first, second, strict=True)
        ]
        self.categories += ["within one smaller community"] * (NAMED_COMMUNITIES in self.group)

    def fit(self, network: Network, pairs: WeightedPairs) -> None:
        """Learn to tell the links from the other pairs."""
        if len(network.links) == network.pairs:
            raise TgnError("Every pair is linked, so there is nothing to predict. Use a shorter period.")
        features = self._features(network, *network.ends(pairs.codes))
        self.model.fit(features, network.is_link(pairs.codes), pairs.weight)

    def score(self, network: Network, u: Ids, v: Ids) -> np.ndarray:
        return self.model.decision_function(self._features(network, u, v))

    @property
    def coefficients(self) -> dict[str, float]:
        values = [*self.model.intercept_.tolist(), *self.model.coef_[0].tolist()]
        names = ["intercept", *self.units, *self.categories]
        return {name: value / self.units.get(name, 1) for name, value in zip(names, values, strict=True)}

    def _features(self, network: Network, u: Ids, v: Ids) -> sparse.csr_array:
        shared = "paths of length three" if network.sources else "common neighbours"
        columns = {shared: network.common_neighbours(u, v)}
        for name, values in ("degree", network.degree), ("PageRank", network.pagerank):
            if network.sources:
                columns |= {f"source's {name}": values[u], f"destination's {name}": values[v]}
            else:  # one coefficient for both ends, so that (u, v) and (v, u) score the same
                columns[name] = values[u] + values[v]
        self.units = self.units or {
            name: max(1.0, float(each.max()) / LARGEST_MEASURE) for name, each in columns.items()
        }
        columns, width = {name: each / self.units[name] for name, each in columns.items()}, len(columns)

        category = self.column[self.group[u], self.group[v]]
        within = (network.community[u] == network.community[v]) & (self.group[u] == NAMED_COMMUNITIES)
        category[within] = len(self.categories) - 1
        places = np.tile(np.arange(width + 1, dtype=np.int32), (len(u), 1))
        places[:, -1] += category
        entries = np.column_stack([*columns.values(), np.ones(len(u))])
        rows = entries.ravel(), places.ravel(), np.arange(0, entries.size + 1, width + 1, dtype=np.int32)
        return sparse.csr_array(rows, shape=(len(u), width + len(self.categories)))
