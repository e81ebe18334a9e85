from benchmarks import assets
from benchmarks.methods import CASES, score
from tests.quality import small_starter
from tests.quality.cases import on, slow

PROMPTS = CASES | {"calf": CASES["spot"], "keg": CASES["barrel"]}


@on(("calf.glb", [False]), *slow(*((f"{name}.glb", [False, True]) for name in PROMPTS)), also=["fasts"])
def test_the_starters_views_agree_and_keep_their_detail(asset, fasts, is_made, monkeypatch):
    if is_made:  # Smaller views agree less: at 96 pixels by 0.29 to 0.32, depending on the seed.
        small_starter.shrink(monkeypatch, view_size=96)
    prompt, surface = PROMPTS[asset.stem], assets.surface_of(assets.load(asset.stem))
    alone = score(surface, prompt, seed=1, sync="off")
    for fast in fasts:
        synced = score(surface, prompt, seed=1, fast=fast)
        print(
            f"{fast=}: difference {synced.difference / alone.difference:.2f}, detail {synced.detail / alone.detail:.0%}"
        )
        assert synced.difference <= 0.3 * alone.difference
        assert synced.detail >= 0.8 * alone.detail
