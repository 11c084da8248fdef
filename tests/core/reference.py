"""TGN from its equations: one event at a time, in float64, with no index, folding or batching."""

import copy
import math
from collections import defaultdict

import torch


class Reference:
    def __init__(self, model, graph):
        self.model, self.config, self.graph = copy.deepcopy(model).double(), model.config, graph
        self.events = list(zip(graph.src.tolist(), graph.dst.tolist(), graph.t.tolist(), strict=True))
        scaler = self.model.scaler
        self.features = ((torch.tensor(graph.features).double() - scaler.mean) * scaler.scale).clamp(-10, 10)

    def encode(self, span):
        time = self.model.time
        x = math.log1p(span) if self.config.time_encoding == "log" else span
        return torch.cos(time.initial_frequency * time.log_factor.exp() * x + time.phase)

    def weights(self, messages, times):
        if self.config.aggregator == "last":
            return torch.eye(len(times)).double()[-1]
        if self.config.aggregator == "mean":
            return torch.ones(len(times)).double() / len(times)
        if self.config.aggregator == "weighted":
            return ((times - times.min()) / self.config.time_scale).softmax(0)
        return self.model.aggregator.mlp(messages)[:, 0].softmax(0)

    def memory_at(self, now):
        memory = defaultdict(lambda: torch.zeros(self.config.memory_dim).double())
        updated, pending, due = {}, defaultdict(list), False
        past = [event for event in self.events if event[2] < now]
        for index, (src, dst, t) in enumerate(past):
            for node, other in (src, dst), (dst, src):
                parts = (
                    memory[node],
                    memory[other],
                    self.features[index],
                    self.encode(t - updated.get(node, t)),
                )
                pending[node].append((torch.cat(parts), t))
            due = due or (index + 1) % self.config.batch_size == 0
            if due and (index + 1 == len(past) or past[index + 1][2] > t):
                for node, inbox in pending.items():
                    messages = torch.stack([message for message, _ in inbox])
                    times = torch.tensor([time for _, time in inbox], dtype=torch.float64)
                    aggregate = self.weights(messages, times) @ messages
                    memory[node] = torch.nn.GRUCell.forward(self.model.gru, aggregate, memory[node])
                    updated[node] = inbox[-1][1]
                pending, due = defaultdict(list), False
        return memory

    def embed(self, node, now, memory):
        attention, heads = self.model.attention, self.config.heads
        inputs = [
            torch.cat([memory[other], self.features[index], self.encode(now - t)])
            for index, (src, dst, t) in enumerate(self.events)
            for end, other in ((src, dst), (dst, src))
            if end == node and t < now
        ][-self.config.neighbours :]
        summary = torch.zeros(self.config.memory_dim).double()
        if inputs:
            query = attention.query(memory[node]).view(heads, -1)
            keys = attention.key(torch.stack(inputs)).view(len(inputs), heads, -1)
            values = attention.value(torch.stack(inputs)).view(len(inputs), heads, -1)
            weights = ((keys * query).sum(2) / math.sqrt(query.shape[1])).softmax(0)
            summary = (weights[:, :, None] * values).sum(0).flatten()
        return attention.merge(torch.cat([summary, memory[node]]))

    @torch.no_grad()
    def score(self, src, dst, now):
        memory = self.memory_at(now)

        def ends(a, b):
            attends = self.config.attention == "both"
            return self.embed(a, now, memory), self.embed(b, now, memory) if attends else memory[b]

        orders = [ends(src, dst)] if self.graph.directed else [ends(src, dst), ends(dst, src)]
        return sum(self.model.decoder.mlp(torch.cat(order)).item() for order in orders) / len(orders)
