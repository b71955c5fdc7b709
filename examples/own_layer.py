"""Write a layer, check its symmetry, and train it. Run with `python examples/own_layer.py`."""

import torch
from sklearn.datasets import load_digits

import edgewise as ew


class EdgeConv(torch.nn.Module):
    """out[i] = max over arcs j -> i of mlp(x[i], x[j] - x[i])  (Wang et al., 2019)"""

    def __init__(self, in_features, out_features):
        super().__init__()
        self.mlp = ew.nn.MLP(2 * in_features, 64, out_features)

    def message(self, x_i, x_j):
        return self.mlp(torch.cat([x_i, x_j - x_i], dim=1))

    def forward(self, graph, x):
        return ew.ops.propagate(graph, self.message, x, reduce="max")


torch.manual_seed(0)
digits = load_digits()
x, y = torch.tensor(digits.data / 16).float(), torch.tensor(digits.target)
graph = ew.knn_graph(x, 7)
ew.testing.assert_permutation_equivariant(EdgeConv(64, 8), graph, x)

model = ew.nn.Stack(EdgeConv, 64, 32, 10, depth=2)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
known = torch.rand(len(y)) < 0.2
for _ in range(60):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(graph, x)[known], y[known]).backward()
    optimizer.step()
right = model(graph, x).argmax(1) == y
print(f"Accuracy on the digits held out: {right[~known].float().mean():.2f}")
