"""A texture request with every open choice made: by the model's defaults, the style, and whether it is a draft."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeVar

from gesso_backend.core import recipes
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.presets import StyleOptions
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import DenoiserSettings, MultiViewSettings
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture.spec import PBR_ESTIMATOR, TextureOptions, TextureRequest
from gesso_backend.texturing.sampling.context import joined

_DRAFT_SHARE = 0.8  # of the steps that fast quality takes
_GUIDED_UNTIL = 0.75  # in fast quality. Guidance does little good at the end (Kynkäänniemi et al., 2024)
_DRAFT_VIEWS, _DRAFT_SIZE = 6, 1024
_FINISHING_STRENGTH = 0.3  # as SDXL's refiner has it: redraws the detail, and leaves the layout and the colours

Settings = TypeVar("Settings", DenoiserSettings, MultiViewSettings)


@dataclass(frozen=True)
class ResolvedOptions:
    model: Model
    options: TextureOptions  # for the recipe. Those of a draft are the ones that will finish it
    settings: DenoiserSettings
    seed: int
    sizes: list[int]  # of the tiles
    views: int | None
    strength: float
    draft: bool
    finishing: bool
    multi_view: MultiViewSettings | None = None  # of the model's fixed views. `settings` are then those of its base

    @classmethod
    def of(cls, request: TextureRequest, model: Model) -> Self:
        asked, chosen = request.options, model.settings.unless_given(request.options)
        seed = seed_or_random(asked.seed)
        options = replace(asked, model=model.name, seed=seed, **chosen)

        settings, multi_view = replace(model.denoiser.settings, **chosen), None
        if model.base:
            settings = replace(settings, steps=min(settings.steps, model.base.settings.steps))
            if not request.finishing:  # which starts from the draft's colours, as only the base can
                multi_view = settings_for_job(replace(model.settings, **chosen), options)
        settings = settings_for_job(settings, options)
        sizes, views = tile_sizes(request), options.views
        if draft := options.takes is not None:
            settings = replace(settings, colour_syncs=min(settings.colour_syncs, 1))
            if not (request.region or request.cameras):  # whose finish is made in place, from the same few views
                views = min(views or _DRAFT_VIEWS, _DRAFT_VIEWS)
        strength = _FINISHING_STRENGTH if request.finishing else options.strength or 1.0
        return cls(model, options, settings, seed, sizes, views, strength, draft, request.finishing, multi_view)

    @property
    def noise_seed(self) -> int:
        """Adding to a picture the very noise that it grew from would burn its pattern in."""
        return self.seed ^ (0x7F4A7C15 if self.finishing else 0x9E3779B9 if self.strength < 1 else 0)

    def wants(self, extra: Literal["refine", "pbr"]) -> bool:
        """A draft leaves these for its finish."""
        return getattr(self.options, extra) and not self.draft

    def recipe(self) -> dict[str, Any]:
        models = self.model.credits() + (catalogue.model(PBR_ESTIMATOR).credits() if self.wants("pbr") else [])
        return recipes.new(self.options, models) | {"from_draft": self.finishing}


def tile_sizes(request: TextureRequest) -> list[int]:
    is_reduced = request.options.takes is not None and not (request.region or request.cameras)
    return [min(tile.size, _DRAFT_SIZE) if is_reduced else tile.size for tile in request.tiles]


def settings_for_job(settings: Settings, options: TextureOptions) -> Settings:
    """With the style's words, and fewer steps for a draft or for fast quality."""
    is_fast = options.quality == "fast"
    if (options.takes or is_fast) and not settings.may_be_distilled:
        steps = round(settings.steps * settings.fast_share * (_DRAFT_SHARE if options.takes else 1))
        settings = replace(settings, steps=steps, shortened=True, guided_until=_GUIDED_UNTIL if is_fast else 1.0)
    return with_style(settings, options)


def with_style(settings: Settings, options: StyleOptions) -> Settings:
    return replace(
        settings,
        prompt_suffix=joined(options.style_words.prompt, settings.prompt_suffix),
        negative_prompt=joined(settings.negative_prompt, options.style_words.negative_prompt),
    )
