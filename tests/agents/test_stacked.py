import numpy as np
import torch

from iad_cli.agents.networks.stacked import StackedNetworks


def test_training_follows_torchs_autograd_and_adam():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(2, 16, 5)).astype(np.float32)
    labels, wanted = generator.integers(3, size=(2, 16)), features[..., :2] ** 2
    decay = [0.01, 0.05]
    ours = StackedNetworks([5, 8, 6, 2], 3, decay, generator.spawn(2))
    batch = ours.inputs(features, labels)

    layers = [torch.tensor(weight, requires_grad=True) for weight in ours.weights]
    inputs = torch.cat([torch.tensor(features), torch.eye(3)[labels]], dim=2)
    optimizer = torch.optim.Adam(layers, 0.01)
    for _ in range(5):
        outputs = inputs
        for number, layer in enumerate(layers):
            outputs = outputs.relu() if number else outputs
            outputs = outputs @ layer[..., :-1].mT + layer[:, None, :, -1]
        np.testing.assert_allclose(ours(batch).mT, outputs.detach(), atol=1e-3)
        penalty = sum(layer[..., :-1].square().sum(dim=(1, 2)) for layer in layers) / 2
        loss = (outputs - torch.tensor(wanted)).square().sum() / 16 + penalty @ torch.tensor(decay)
        optimizer.zero_grad()
        loss.backward()
        expected = torch.cat([layer.grad.flatten(1) for layer in layers], dim=1)
        gradient = ours.gradient(batch, lambda outputs: 2 * (outputs - wanted.mT))
        np.testing.assert_allclose(gradient, expected, atol=1e-3)
        optimizer.step()
        ours.descend(batch, lambda outputs: 2 * (outputs - wanted.mT), 0.01)

    for weight, layer in zip(ours.weights, layers, strict=True):
        np.testing.assert_allclose(weight, layer.detach(), atol=1e-3)
