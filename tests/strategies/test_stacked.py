import numpy as np
import torch

from iad_cli.strategies.stacked import StackedNetworks


def test_training_follows_torchs_autograd_and_adam():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(2, 16, 5)).astype(np.float32)
    labels, wanted = generator.integers(3, size=(2, 16)), features[..., :2] ** 2
    decay = [0.01, 0.05]
    ours = StackedNetworks([5, 8, 6, 2], 3, decay, generator.spawn(2))

    arrays = [ours.class_weights, *ours.weights, *ours.biases]
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    by_class, w0, w1, w2, b0, b1, b2 = tensors
    inputs, one_hot = torch.tensor(features), torch.eye(3)[labels]
    optimizer = torch.optim.Adam(tensors, 0.01)
    for _ in range(5):
        outputs = ((inputs @ w0 + one_hot @ by_class + b0).relu() @ w1 + b1).relu() @ w2 + b2
        penalty = sum(weight.square().sum(dim=(1, 2)) for weight in tensors[:4]) / 2
        loss = (outputs - torch.tensor(wanted)).square().sum() / 16 + penalty @ torch.tensor(decay)
        optimizer.zero_grad()
        loss.backward()
        expected = torch.cat([tensor.grad.ravel() for tensor in tensors])
        gradient = ours.gradient(features, labels, lambda outputs: 2 * (outputs - wanted))
        np.testing.assert_allclose(gradient, expected, atol=1e-3)
        optimizer.step()
        ours.descend(features, labels, lambda outputs: 2 * (outputs - wanted), 0.01)

    for array, tensor in zip(arrays, tensors, strict=True):
        np.testing.assert_allclose(array, tensor.detach(), atol=1e-3)
