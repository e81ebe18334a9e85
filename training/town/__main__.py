"""Train, fine-tune or score the starter town model, or convert map tiles into plans for it."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

from gesso_backend.core.registry import catalogue
from gesso_backend.models.pyramid_diffusion.checkpoints import Scale, load_scales
from gesso_backend.models.pyramid_diffusion.network import ScaleDenoiser
from training.command_line import add_command, begin, positive
from training.optimiser import Budget
from training.rng import Rng
from training.town.denoiser import train_scale
from training.town.patches import FILE, Patches, store_patches
from training.town.score import score
from training.town.settings import ONE_SCALE, PYRAMID, SHARES
from training.town.tiles import convert, read_places
from training.town.windows import ScaleWindows


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.town", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    train = add_command(commands, "train", "train each scale in turn", "towns")
    train.add_argument("--resume", action="store_true", help="go on from the weights in the folder")
    train.add_argument("--cell", type=int, choices=SHARES, help="with --resume, train only this scale")
    train.add_argument("--one-scale", action="store_true", help="train the baseline, which has only 1 m cells")
    tune = add_command(commands, "tune", "fine-tune the bundled model on your own plans", "towns")
    for command, seconds, batch, rate in ((train, 2400, 32, 3e-3), (tune, 300, 16, 1e-3)):
        command.add_argument("--seconds", type=positive, default=seconds, help="in all. On a CPU, of processor time")
        command.add_argument("--batch", type=positive, default=batch, help="windows in a step")
        command.add_argument("--rate", type=float, default=rate, help="the learning rate at its peak")

    scoring = add_command(commands, "score", "measure it against the held-out plans, beside the baselines", "towns")
    scoring.add_argument("others", type=Path, nargs="*", help="the folders of further models to compare")
    scoring.add_argument("--side", type=positive, default=1024, help="of a sample, in metres")
    scoring.add_argument("--raw", action="store_true", help="score the samples only as the models draw them")

    converting = commands.add_parser("convert", help="make plans of 1,024 m square from map tiles")
    converting.add_argument("tiles", type=Path, help="a folder of vector tiles, as 14/X/Y.pbf")
    converting.add_argument("places", type=Path, help="a CSV file with the columns latitude, longitude and style")
    converting.add_argument("data", type=Path, help=f"the folder to write {FILE} in")
    return parser


def main(words: Sequence[str] | None = None) -> None:
    arguments = (parser := make_parser()).parse_args(words)
    try:
        if arguments.command == "convert":
            _convert(arguments)
        elif arguments.command == "score":
            folders, device = [arguments.weights, *arguments.others], begin(arguments).device
            for line in score(arguments.data, folders, arguments.side, arguments.seed, device, arguments.raw):
                print(line, flush=True)
        else:
            _train(arguments, begin(arguments))
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


def _convert(arguments: argparse.Namespace) -> None:
    if (file := arguments.data / FILE).exists():
        raise ValueError(f"{file} is there already. Delete it, or choose another folder.")
    places = read_places(arguments.places)
    plans = [convert(arguments.tiles, place) for place in places]
    store_patches(arguments.data, plans, [place.style for place in places], [place.held_out for place in places])
    print(f"Wrote {len(plans)} plans to {file}.")


def _train(arguments: argparse.Namespace, rng: Rng) -> None:
    resuming = getattr(arguments, "resume", False)
    if not resuming and any(arguments.weights.glob("*.safetensors")):
        raise ValueError(f"{arguments.weights} has weights already. Choose another folder, or use `train --resume`.")
    if arguments.command == "tune":
        scales = load_scales(catalogue.model("starter-town").paths()["base"])
    elif resuming:
        scales = [each for each in load_scales(arguments.weights) if arguments.cell in (None, each.network.config.cell)]
    else:
        scales = [Scale(ScaleDenoiser(config)) for config in (ONE_SCALE if arguments.one_scale else PYRAMID)]
    patches, shares = Patches.load(arguments.data), [SHARES[scale.network.config.cell] for scale in scales]
    if not len(patches.styles):
        raise ValueError("Every plan is held out, so there is nothing to train on.")
    clock = time.process_time if rng.device.type == "cpu" else time.monotonic
    for scale, share in zip(scales, shares, strict=True):
        windows = ScaleWindows(patches, scale.network.config, rng)
        budget = Budget(arguments.seconds * share / sum(shares), clock=clock)
        train_scale(scale, windows, arguments.weights, budget, arguments.batch, arguments.rate)
        print(f"{scale.network.config.cell} m: {scale.windows:,} windows in {scale.seconds:.0f} s, in all its training")


if __name__ == "__main__":
    main()
