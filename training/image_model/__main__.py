"""Train or score the starter image model."""

import argparse
from pathlib import Path

from training.command_line import add_command, begin, positive
from training.image_model.denoiser import start_from, start_from_scratch, train_denoiser
from training.image_model.materials import Materials
from training.image_model.networks import PIPELINE_FOLDER
from training.image_model.score import DenoiserSampling, score_image_model
from training.image_model.settings import Settings
from training.image_model.solids import VIEW_SIZE
from training.image_model.vae import train_vae
from training.optimiser import Budget


def picture_size(text: str) -> int:
    if positive(text) % 16:
        raise argparse.ArgumentTypeError("must be a multiple of 16")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.image_model", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def add_stage(name: str, summary: str, solids: int, pictures: int) -> argparse.ArgumentParser:
        stage = add_command(commands, name, summary)
        stage.add_argument("--seconds", type=positive, default=480, help="training time, after preparation")
        stage.add_argument("--size", type=picture_size, default=VIEW_SIZE, help="a picture's side, a multiple of 16")
        stage.add_argument("--solids", type=positive, default=solids, help="views to trace")
        stage.add_argument("--pictures", type=positive, default=pictures, help="pictures to paint on them")
        stage.add_argument("--batch", type=positive, default=64, help="pictures in a step")
        return stage

    add_stage("vae", "train a new autoencoder", solids=512, pictures=16384)
    add_stage("all", "train a new image model: both stages in turn", solids=4096, pictures=98304).set_defaults(
        resume=None
    )
    denoiser = add_stage("denoiser", "train the UNet and the ControlNet", solids=4096, pictures=98304)
    denoiser.add_argument("--resume", type=Path, metavar="FOLDER", help="continue from this image model's weights")

    score = add_command(commands, "score", "measure the material score")
    score.add_argument("--steps", type=positive, default=12, help="DDIM steps")
    score.add_argument("--guidance", type=float, default=2.0, help="classifier-free guidance")
    score.add_argument("--samples", type=positive, default=2, help="pictures of each material")
    score.add_argument("--sheet", type=Path, default=Path("samples.png"), help="where to write the sample sheet")
    return parser


def run_vae(materials: Materials, arguments: argparse.Namespace) -> None:
    psnr = train_vae(materials, _settings(arguments), arguments.weights)
    print(f"VAE: {psnr:.1f} dB on unseen pictures")


def run_denoiser(materials: Materials, arguments: argparse.Namespace) -> None:
    settings = _settings(arguments)
    if arguments.resume:
        start_from(arguments.resume, arguments.weights)
    elif (arguments.weights / PIPELINE_FOLDER / "vae").is_dir():
        start_from_scratch(materials, settings, arguments.weights)
    else:
        raise SystemExit(f"{arguments.weights} has no VAE. Run the vae stage first, or pass --resume.")
    losses = train_denoiser(materials, settings, arguments.weights)
    print(f"Denoiser: {len(losses)} steps of {settings.batch} pictures")


def run_score(materials: Materials, arguments: argparse.Namespace) -> None:
    sampling = DenoiserSampling(arguments.steps, arguments.guidance, arguments.samples)
    score = score_image_model(materials, arguments.weights, sampling, arguments.sheet)
    print(f"Material score: {score.painted:.0%} (training pictures {score.training:.0%}, chance {score.chance:.0%})")


def _settings(arguments: argparse.Namespace) -> Settings:
    return Settings(Budget(arguments.seconds), arguments.size, arguments.solids, arguments.pictures, arguments.batch)


def main() -> None:
    arguments = make_parser().parse_args()
    materials = Materials(arguments.data, begin(arguments))
    stages = {"vae": [run_vae], "denoiser": [run_denoiser], "all": [run_vae, run_denoiser], "score": [run_score]}
    for run in stages[arguments.command]:
        run(materials, arguments)


if __name__ == "__main__":
    main()
