"""What the recipes' command lines share."""

import argparse
import logging
import random
from pathlib import Path
from typing import Any

import torch

from training.rng import Rng


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_command(commands: Any, name: str, summary: str, manual: str = "starter") -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    command.add_argument("data", type=Path, help=f"the data folder, as docs/{manual}.md describes it")
    command.add_argument("weights", type=Path, help="the model's folder")
    command.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu", help="cpu or cuda")
    command.add_argument("--seed", type=int, default=0, help="for the training pictures and new weights")
    return command


def begin(arguments: argparse.Namespace) -> Rng:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("training").setLevel(logging.INFO)
    random.seed(arguments.seed)
    torch.manual_seed(arguments.seed)
    torch.backends.cudnn.benchmark = True
    return Rng(torch.device(arguments.device))
