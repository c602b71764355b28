"""Algorithm 2 as its formulas read, with no thought for speed.

The tests hold the fast layers to it, and the benchmarks time it as the baseline.
"""

import torch
from torch.nn import functional


def exchangeable_layer(cells, weights, bias):
    """Four linear maps: of the cell, its row's mean, its column's mean and the overall mean."""
    views = [cells, *(cells.mean(axes, keepdim=True).expand_as(cells) for axes in (2, 1, (1, 2)))]
    return sum(view @ weight.T for view, weight in zip(views, weights, strict=True)) + bias


def set_layer(items, weights, bias):
    """Two linear maps: of the item, and of the mean over items."""
    return items @ weights[0].T + items.mean(-2, keepdim=True).expand_as(items) @ weights[1].T + bias


def module(values, layer, parameters):
    for weights, bias in parameters[:-1]:
        values = functional.leaky_relu(layer(values, weights, bias), 0.01)
    return layer(values, *parameters[-1])


def standardize(values, like):
    sd = like.std(1, correction=0, keepdim=True)
    return (values - like.mean(1, keepdim=True)) / sd.where(sd > 0, torch.inf)


def predict(network, x, y, new_x):
    """The predictions of `network`, the published preset of `fourmodule`, using only its weights."""
    first, second, third = (
        [(layer.weights, layer.bias) for layer in part]
        for part in (network.module1, network.module2, network.module3)
    )
    fourth = [(layer.weight, layer.bias) for layer in network.module4[::2]]
    if network.ranks:
        x, new_x = ((x[:, None] <= points[:, :, None]).sum(2).to(y.dtype) for points in (x, new_x))
    x, new_x = standardize(x, x), standardize(new_x, x)

    pairs = torch.stack([x, standardize(y, y)[..., None].expand_as(x)], -1)
    features = module(module(pairs, exchangeable_layer, first).mean(1), set_layer, second)
    appended = torch.cat([features[:, None].expand(-1, new_x.shape[1], -1, -1), new_x[..., None]], -1)
    result = module(module(appended, set_layer, third).mean(2), functional.linear, fourth)[..., 0]
    return y.mean(1, keepdim=True) + y.std(1, correction=0, keepdim=True) * result
