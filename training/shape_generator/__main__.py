"""Train or score the starter shape generator."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import transformers

from training.command_line import add_command, begin, positive
from training.optimiser import Budget
from training.shape_generator.autoencoder import train_autoencoder
from training.shape_generator.examples import ShapeExamples, make_examples
from training.shape_generator.flow import train_flow
from training.shape_generator.score import score_shape_generator
from training.shape_generator.settings import PICTURE_ENCODER, SAMPLING
from training.shape_generator.shapes import ShapeSet

STAGES = {
    "autoencoder": "train the encoder and the decoder of shapes",
    "examples": "render and encode the pictures, into examples.safetensors",
    "flow": "train the flow on those",
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.shape_generator", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in {
        "all": "run the three stages in turn",
        **STAGES,
        "score": "measure it on the held-out shapes",
    }.items():
        command = add_command(commands, name, summary)
        if name in ("all", "autoencoder"):
            command.add_argument("--autoencoder-seconds", type=positive, default=180, help="its training time")
        if name in ("all", "examples"):
            command.add_argument("--pictures", type=positive, default=8, help="of each shape")
        if name in ("all", "examples", "score"):
            command.add_argument("--encoder", default=PICTURE_ENCODER, help="DINOv2, as a hub name or a folder")
        if name in ("all", "flow"):
            command.add_argument("--seconds", type=positive, default=5400, help="the flow's training time")
            command.add_argument("--batch", type=positive, default=32, help="shapes in a step of the flow")
            command.add_argument("--resume", action="store_true", help="go on from the flow that was last saved")
        if name == "score":
            command.add_argument("--guidance", type=float, default=SAMPLING.cfg_strength + 1, help="1 is none")
    return parser


def main(words: Sequence[str] | None = None) -> None:
    arguments = make_parser().parse_args(words)
    shapes, pool = ShapeSet(arguments.data, begin(arguments)), arguments.weights / "examples.safetensors"
    resuming = getattr(arguments, "resume", False)  # a new autoencoder would void what the flow has learnt
    stages = ["flow"] if resuming else STAGES if arguments.command == "all" else [arguments.command]
    if "autoencoder" in stages:
        train_autoencoder(shapes, arguments.weights, Budget(arguments.autoencoder_seconds), batch=4)
    if "examples" in stages:
        make_examples(shapes, _dino(arguments), arguments.pictures).store(pool)
    if "flow" in stages:
        examples, budget = ShapeExamples.load(pool, shapes.rng.device), Budget(arguments.seconds)
        losses = train_flow(shapes, examples, arguments.weights, budget, arguments.batch, resuming)
        print(f"Flow: {len(losses)} steps of {arguments.batch} shapes")
    if "score" in stages:
        examples, sampling = (
            ShapeExamples.load(pool, shapes.rng.device),
            replace(SAMPLING, cfg_strength=arguments.guidance - 1),
        )
        print(*score_shape_generator(shapes, examples, _dino(arguments), arguments.weights, sampling), sep="\n")


def _dino(arguments: argparse.Namespace) -> Any:
    return transformers.AutoModel.from_pretrained(arguments.encoder).to(arguments.device)


if __name__ == "__main__":
    main()
