"""What the reference vectors of TRELLIS and TRELLIS.2 share: the rule for their weights, and their comparisons."""

import torch

from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.layers import ConditionTokens
from gesso_backend.models.trellis.sampler import FlowCondition, sample
from tests.support import named_weights

NETWORK, EXACT = 2e-4, 1e-5


def fill(network, without=""):
    """`without`: a prefix that the network's names have, and the checkpoint's lack."""
    named_weights.fill((name.removeprefix(without), tensor) for name, tensor in network.named_parameters())
    return network.eval()


def filled(description):
    return fill(checkpoints.build(description))


def assert_near(ours, theirs, tolerance=NETWORK):
    torch.testing.assert_close(ours.float().squeeze(), theirs.float().squeeze(), atol=tolerance, rtol=0)


def assert_flow_matches(flow, data, sampling):
    """In one call, or with `sampling` over a whole run, in which each branch of a batch counts as a call."""
    if not sampling:
        assert_near(flow(data["x"], data["t"], [ConditionTokens(data["cond"])]), data["out"])
        return
    # The negative of a picture is zeros, of which the product keeps one token.
    for negative in [data["neg_cond"]] + [data["neg_cond"][:, :1]] * (not data["neg_cond"].any()):
        times, trajectory = [], []

        def watched(latents, time, conditions, times=times):
            times.append(time.expand(len(conditions)))
            return flow(latents, time, conditions)

        result = sample(watched, data["x"], FlowCondition([data["cond"]], negative), sampling, 1, trajectory.append)
        assert_near(torch.cat(times), data["model_t"])
        assert_near(torch.stack(trajectory), data["trajectory"])
        assert_near(result, data["out"])


def canonical(triangles):
    return sorted(min(each[turn:] + each[:turn] for turn in range(3)) for each in triangles.tolist())
