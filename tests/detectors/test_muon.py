import pytest
import torch

from iad_cli.detectors.fewshot.muon import Muon


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 1e-6), (torch.float32, 0.01)])
def test_it_takes_the_steps_of_pytorchs_muon(shape, dtype, tolerance):
    generator = torch.Generator().manual_seed(0)
    start = torch.randn(shape, generator=generator)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimisers = Muon([ours], 0.9, 0.05, dtype), torch.optim.Muon([theirs], 0.1, 0.05, 0.9)
    optimisers[0].param_groups[0]["lr"] = 0.1
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(shape, generator=generator)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).abs().max() < tolerance < (ours - start).abs().max() / 10
