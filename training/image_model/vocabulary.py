"""The words that the image model knows, and captions made of them."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

# Regular patterns take far longer to learn than grain and colour, so training favours them.
PATTERNED = {
    "brick",
    "masonry",
    "cobblestone",
    "tiles",
    "mosaic",
    "checker",
    "ornament",
    "shingles",
    "planks",
    "parquet",
    "tartan",
}
PATTERNED_ODDS = 2.5
VIEW_NAMES = ("front", "back", "side", "left", "right", "top", "bottom")


@dataclass(frozen=True)
class Material:
    words: tuple[str, ...]  # synonyms, the usual one first
    swatches: range  # cells of the swatch sheet, counted row by row
    contrast: float  # gain about each swatch's mean colour

    @property
    def name(self) -> str:
        return self.words[0]

    @property
    def is_patterned(self) -> bool:
        return self.name in PATTERNED


@dataclass(frozen=True)
class Colour:
    words: tuple[str, ...]
    srgb: tuple[float, ...]


@dataclass(frozen=True)
class Weathering:
    words: tuple[str, ...]
    coat: Material


@dataclass(frozen=True)
class Finish:
    """What one picture's solid is made of."""

    material: Material
    colour: Colour | None = None
    weathering: Weathering | None = None


@dataclass(frozen=True)
class Vocabulary:
    materials: list[Material]
    colours: list[Colour]
    weatherings: list[Weathering]
    common_words: list[str]  # frequent in prompts, and to be ignored
    filler_words: list[str]  # a sample of the rest of English, also to be ignored

    @classmethod
    def load(cls, data: Path) -> "Vocabulary":
        labels = json.loads((data / "labels.json").read_text(encoding="utf-8"))
        materials = [
            Material(tuple(entry["words"]), range(*entry["swatches"]), entry["contrast"])
            for entry in labels["materials"]
        ]
        by_name = {material.name: material for material in materials}
        colours = [Colour(tuple(entry["words"]), tuple(entry["srgb"])) for entry in labels["colours"]]
        weatherings = [Weathering(tuple(entry["words"]), by_name[entry["material"]]) for entry in labels["weathering"]]
        return cls(materials, colours, weatherings, labels["common"], labels["filler"])

    @property
    def meanings(self) -> list[tuple[str, ...]]:
        """Each set of synonyms that affects the picture."""
        entries: list[Material | Colour | Weathering] = [*self.materials, *self.colours, *self.weatherings]
        return [entry.words for entry in entries]

    def random_finishes(self, count: int) -> list[Finish]:
        odds = [PATTERNED_ODDS if material.is_patterned else 1 for material in self.materials]
        return [
            Finish(
                material,
                colour=random.choice(self.colours) if random.random() < 0.4 else None,
                weathering=random.choice(self.weatherings) if random.random() < 0.25 else None,
            )
            for material in random.choices(self.materials, odds, k=count)
        ]

    def random_caption(self, finish: Finish) -> str:
        """Words for a finish, among others that the model must learn to ignore."""
        # Now and then the material goes unnamed, so that a prompt such as "blue" works alone.
        material = finish.material if random.random() < 0.95 else None
        named = [entry for entry in (finish.weathering, finish.colour, material) if entry]
        words = [entry.words[0] if random.random() < 0.5 else random.choice(entry.words) for entry in named]
        if random.random() < 0.3:
            random.shuffle(words)
        for _ in range(random.choice([0, 0, 0, 1, 2, 3, 5, 8, 14])):
            distraction = random.choice(self.common_words if random.random() < 0.5 else self.filler_words)
            words.insert(random.randint(0, len(words)), distraction)
        view = f", {random.choice(VIEW_NAMES)} view" if random.random() < 0.5 else ""
        return " ".join(words) + view
