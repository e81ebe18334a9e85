"""Train or score the starter room model."""

import argparse
import time
from collections.abc import Sequence

from gesso_backend.models.atiss.checkpoints import FILE, load_network
from gesso_backend.models.atiss.network import RoomTransformer
from training.command_line import add_command, begin, positive
from training.optimiser import Budget
from training.rooms.score import score
from training.rooms.transformer import train


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.rooms", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    training = add_command(commands, "train", "train it on the CPU", "furnishing")
    training.add_argument("--resume", action="store_true", help="go on from the weights in the folder")
    training.add_argument("--seconds", type=positive, default=660, help="of processor time")
    training.add_argument("--batch", type=positive, default=96, help="examples in a step")
    training.add_argument("--rate", type=float, default=3e-3, help="the learning rate at its peak")
    scoring = add_command(commands, "score", "measure it on the held-out floors, beside the baselines", "furnishing")
    scoring.add_argument("--rooms", type=positive, default=1000, help="at the most")
    return parser


def main(words: Sequence[str] | None = None) -> None:
    arguments = (parser := make_parser()).parse_args(words)
    begin(arguments)
    try:
        if arguments.command == "train":
            _train(arguments)
        else:
            for line in score(arguments.data, arguments.weights, arguments.rooms, arguments.seed):
                print(line, flush=True)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


def _train(arguments: argparse.Namespace) -> None:
    if not arguments.resume and (arguments.weights / FILE).exists():
        raise ValueError(f"{arguments.weights} has weights already. Choose another folder, or use --resume.")
    network = load_network(arguments.weights) if arguments.resume else RoomTransformer()
    budget = Budget(arguments.seconds, clock=time.process_time)
    losses = train(network, arguments.data, arguments.weights, budget, arguments.batch, arguments.rate)
    print(f"Trained on {len(losses) * arguments.batch:,} examples.")


if __name__ == "__main__":
    main()
