"""The peer: PyTorch Geometric's TGN parts, put together the way its documentation does."""

import time

import benchmarks.pyg_import  # noqa: F401

# isort: split
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

from tgn_core.data.graph import Graph, Ids


class PygTgn(nn.Module):
    def __init__(self, graph: Graph, rows: Ids, device: torch.device, width: int = 100) -> None:
        super().__init__()
        arrays = graph.src[rows], graph.dst[rows], graph.t[rows].astype("int64"), graph.features[rows]
        self.src, self.dst, self.t, self.features = (torch.tensor(array, device=device) for array in arrays)
        self.pool, features = self.dst.unique(), graph.features.shape[1]
        message = IdentityMessage(features, width, width)
        self.memory = TGNMemory(graph.num_nodes, features, width, width, message, LastAggregator())
        self.attention = TransformerConv(width, width // 2, heads=2, dropout=0.1, edge_dim=features + width)
        self.decoder = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.neighbours = LastNeighborLoader(graph.num_nodes, size=10, device=device)
        self.place = torch.empty(graph.num_nodes, dtype=torch.long, device=device)
        self.optimizer = torch.optim.Adam(self.to(device).parameters(), 1e-4)

    def step(self, batch: slice) -> torch.Tensor:
        src, dst = self.src[batch], self.dst[batch]
        negative = self.pool[torch.randint_like(dst, len(self.pool))]
        nodes, edges, events = self.neighbours(torch.cat([src, dst, negative]).unique())
        self.place[nodes] = torch.arange(len(nodes), device=nodes.device)
        state, updated = self.memory(nodes)
        ages = self.memory.time_enc((updated[edges[0]] - self.t[events]).float())
        embedded = self.attention(state, edges, torch.cat([ages, self.features[events]], dim=1))
        pairs = [embedded[self.place[torch.cat(end)]] for end in ([src, src], [dst, negative])]
        logits = self.decoder(torch.cat(pairs, dim=1)).view(2, -1)
        loss = binary_cross_entropy_with_logits(logits, torch.stack([src >= 0, src < 0]).float())

        self.memory.update_state(src, dst, self.t[batch], self.features[batch])
        self.neighbours.insert(src, dst)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.memory.detach()
        return loss.detach()

    def train_epoch(self, epoch: int) -> dict[str, float]:
        started = time.perf_counter()
        self.memory.reset_state()
        self.neighbours.reset_state()
        loss = sum(self.step(slice(start, start + 200)) for start in range(0, len(self.t), 200))
        return {
            "loss": float(loss),
            "train_seconds": time.perf_counter() - started,
            "train_events": len(self.t),
        }
