"""The styles and the engines' texture layouts, from presets.json."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gesso_backend.core import records


@dataclass(frozen=True)
class Style:
    description: str
    prompt: str = ""
    negative_prompt: str = ""


@dataclass(frozen=True)
class Engine:
    description: str
    template: str
    files: dict[str, list[str]]  # what {map} stands for: the channels of that file, where "1-" inverts one


@dataclass(frozen=True)
class Presets:
    styles: dict[str, Style]
    engines: dict[str, Engine]


@cache
def presets() -> Presets:
    return records.read(Presets, Path(__file__).with_suffix(".json"))


def style_menu() -> dict[str, str]:
    return {name: style.description for name, style in presets().styles.items()}
