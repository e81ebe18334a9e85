"""Train or score the starter part model."""

import argparse
import time
from collections.abc import Sequence

import numpy as np

from gesso_backend.models.part_diffusion.checkpoints import FILE, PartModel, store_part_model
from gesso_backend.models.part_diffusion.network import PartConfig, PartDenoiser
from training.command_line import add_command, begin, positive
from training.optimiser import Budget
from training.parts.denoiser import train
from training.parts.examples import exemplars, make_examples, split
from training.parts.furniture import load_furniture, program_of
from training.parts.score import score
from training.parts.settings import CREDIT
from training.rng import Rng


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.parts", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    training = add_command(commands, "train", "fit forms to the shapes, vary them, and train on that", "furniture")
    training.add_argument("--seconds", type=positive, default=600, help="of training. On a CPU, of processor time")
    training.add_argument("--mixtures", type=positive, default=300, help="of the shapes of each kind")
    training.add_argument("--batch", type=positive, default=64, help="programs in a step")
    training.add_argument("--rate", type=float, default=3e-3, help="the learning rate at its peak")
    scoring = add_command(commands, "score", "measure it on the held-out shapes, beside the baselines", "furniture")
    scoring.add_argument("--validation", action="store_true", help="on the validation shapes instead")
    scoring.add_argument("--samples", type=positive, default=20, help="of each kind")
    return parser


def main(words: Sequence[str] | None = None) -> None:
    arguments = (parser := make_parser()).parse_args(words)
    try:
        rng = begin(arguments)
        if arguments.command == "train":
            _train(arguments, rng)
        else:
            for line in score(
                arguments.data, arguments.weights, arguments.validation, arguments.samples, arguments.seed
            ):
                print(line, flush=True)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


def _train(arguments: argparse.Namespace, rng: Rng) -> None:
    if (arguments.weights / FILE).exists():
        raise ValueError(f"{arguments.weights} has weights already. Choose another folder.")
    shapes = split(load_furniture(arguments.data))[0]
    untidy = [program_of(shape, tidy=False) for shape in shapes]
    examples = make_examples(exemplars(shapes), untidy, arguments.mixtures, np.random.default_rng(arguments.seed))
    network = PartDenoiser(PartConfig())
    budget = Budget(arguments.seconds, clock=time.process_time if rng.device.type == "cpu" else time.monotonic)
    losses = train(network, examples, budget, arguments.batch, arguments.rate, rng)
    store_part_model(PartModel(network, examples.turnings, examples.sizes()), arguments.weights, CREDIT)
    print(f"{len(losses):,} steps on {len(examples.headers):,} programs, to a loss of {np.mean(losses[-100:]):.3f}")


if __name__ == "__main__":
    main()
