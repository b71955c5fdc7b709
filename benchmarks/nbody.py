"""Five charged particles (Satorras et al., 2021): from step 3,000, predict the positions at 4,000.

EGNN stands beside the same depth and width of message passing on raw coordinates. Each is taken at
its best epoch on validation runs.
"""

import numpy as np
import torch

import edgewise as ew
from benchmarks.common import header, row

BODIES, DT, SPEED, MOST_FORCE, START, STOP = 5, 0.001, 0.5, 100, 3000, 4000
RUNS = {"train": 3000, "validation": 2000, "test": 2000}
WIDTH, DEPTH, BATCH, EPOCHS = 64, 4, 100, 400


def simulate(runs, seed):
    """Charges; positions and velocities at START; positions at STOP. By semi-implicit Euler."""
    rng = np.random.default_rng(seed)
    charges = rng.choice([-1.0, 1.0], (BODIES, runs))
    c, v = rng.normal(size=(2, 3, BODIES, runs))
    v *= SPEED / np.linalg.norm(v, axis=0)
    products, own = charges[:, None] * charges, np.eye(BODIES)[..., None]
    for step in range(STOP):
        if step == START:
            start = (c.copy(), v.copy())
        apart = c[:, :, None] - c[:, None]
        squares = np.square(apart).sum(0) + own
        forces = (apart * (products / (squares * np.sqrt(squares)))).sum(2)
        v += DT * forces.clip(-MOST_FORCE, MOST_FORCE)
        c += DT * v
    return [torch.tensor(a.T.copy()).float() for a in (charges[None], *start, c)]


class Equivariant(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = torch.nn.Linear(1, WIDTH)
        layers = (ew.nn.EGNN(WIDTH, edge_features=2, velocity=True) for _ in range(DEPTH))
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, graph, c, v, edge_x):
        h = self.encoder(v.norm(dim=1, keepdim=True))
        for layer in self.layers:
            h, c, _ = layer(graph, h, c, edge_x, velocities=v)
        return c


def mlp(in_features, out_features=WIDTH):
    linear = torch.nn.Linear
    return torch.nn.Sequential(
        linear(in_features, WIDTH), torch.nn.SiLU(), linear(WIDTH, out_features)
    )


class Plain(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = torch.nn.Linear(6, WIDTH), mlp(WIDTH, 3)
        self.layers = torch.nn.ModuleList(
            ew.nn.MessagePassing(ew.nn.Concat(mlp(2 * WIDTH + 2)), ew.nn.Concat(mlp(2 * WIDTH)))
            for _ in range(DEPTH)
        )

    def forward(self, graph, c, v, edge_x):
        h = self.encoder(torch.cat([c, v], dim=1))
        for layer in self.layers:
            h = h + layer(graph, h, edge_x)
        return c + v * DT * (STOP - START) + self.decoder(h)


def error(model, graph, data):
    """The mean squared error. Each arc has the product of its charges, and its squared length."""
    charges, c, v, truth = (part.flatten(0, 1) for part in data)
    edge_x = ew.ops.map_edges(
        graph,
        lambda i, j: torch.cat([i[0] * j[0], (i[1] - j[1]).square().sum(1, keepdim=True)], dim=1),
        (charges, c),
    )
    return (model(graph, c, v, edge_x) - truth).square().mean()


def train(make, sets):
    torch.manual_seed(0)
    model, graphs = make(), {n: ew.complete_graph([BODIES] * n) for n in (BATCH, *RUNS.values())}
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    steps = EPOCHS * RUNS["train"] // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps, pct_start=0.05)
    best, weights = np.inf, None

    @torch.no_grad()
    def score(part):
        return error(model, graphs[RUNS[part]], sets[part]).item()

    for epoch in range(1, EPOCHS + 1):
        for picks in torch.randperm(RUNS["train"]).split(BATCH):
            optimizer.zero_grad()
            error(model, graphs[BATCH], [part[picks] for part in sets["train"]]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
        if epoch % 5 == 0 and (found := score("validation")) < best:
            best, weights = found, {name: w.clone() for name, w in model.state_dict().items()}
    model.load_state_dict(weights)
    return best, score("test")


def main():
    torch.set_num_threads(1)
    sets = {part: simulate(runs, seed) for seed, (part, runs) in enumerate(RUNS.items())}
    _, c, v, truth = sets["test"]
    header("Model", "Validation MSE", "Test MSE")
    row("Straight line", "", f"{(c + v * DT * (STOP - START) - truth).square().mean():.4f}")
    for title, make in (("EGNN", Equivariant), ("Not equivariant", Plain)):
        row(title, *(f"{value:.4f}" for value in train(make, sets)))
