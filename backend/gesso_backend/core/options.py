"""A job's options, which are defined once for the panel, Python, the command line, recipes and batches."""

import difflib
import numbers
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any, ClassVar, Self

from gesso_backend.core.errors import Code, GessoError

MAX_PROMPT_LENGTH = 4000
MAX_PROMPTS = 16
MAX_SEED = 2**31 - 1  # the largest that Blender's integer properties hold
MAX_SIZE = 8192


class Refers(Enum):
    """What an option's text names."""

    PICTURE_FILE = auto()
    PICTURE = auto()  # a file, or one of Blender's images
    PICTURE_OR_DATA = auto()  # either of those, or other data, such as a colour attribute
    DATA = auto()  # such as a vertex group
    CAMERA = auto()  # a camera object, or in place of a name its description
    OBJECT = auto()  # on the command line and in a batch, it may be a mesh file
    INPUT = auto()  # the objects that a job makes something new from


PICTURES = (Refers.PICTURE_FILE, Refers.PICTURE, Refers.PICTURE_OR_DATA)


@dataclass(frozen=True)
class Option:
    """One setting. A default of None leaves the choice to Gesso or the model."""

    label: str
    kind: type
    default: Any
    help: str
    limits: tuple[float, float] | None = None
    menu: Mapping[str, str] | Callable[[], Mapping[str, str]] | None = None  # value: what it does
    refers: Refers | None = None
    or_picture: str = ""  # the option that takes its value instead, if that is a picture
    flag: str = ""  # on the command line, if that is not its name

    @property
    def choices(self) -> Mapping[str, str] | None:
        return self.menu() if callable(self.menu) else self.menu

    def label_of(self, choice: str) -> str:
        return choice.title()

    def checked(self, value: Any) -> Any:
        """The value as a plain `kind`, so that numpy's numbers serve too."""
        if value is None and self.default is None:
            return None
        if not self._accepts(value):
            shown = f"{len(value):,} characters" if isinstance(value, str) and len(value) > 60 else repr(value)
            raise GessoError(Code.OPTION, f"{self.label} must be {self._expectation()}, not {shown}.")
        return self.kind(value)

    def _accepts(self, value: Any) -> bool:
        if self.limits:
            low, high = self.limits
            if not isinstance(value, numbers.Real) or isinstance(value, bool) or not low <= value <= high:  # type: ignore[operator]
                return False
            return self.kind is not int or value % 1 == 0  # JSON and spreadsheets write 1024 as 1024.0 too
        if self.kind is bool:
            return isinstance(value, bool)
        return isinstance(value, str) and (value in self.choices if self.choices else len(value) <= MAX_PROMPT_LENGTH)

    def _expectation(self) -> str:
        if self.limits:
            return f"a {'whole ' if self.kind is int else ''}number from {self.limits[0]} to {self.limits[1]}"
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        return "True or False" if self.kind is bool else f"text of at most {MAX_PROMPT_LENGTH:,} characters"


@dataclass(frozen=True)
class WeightedNames(Option):
    """A name, "name:weight", a list of those, or a mapping from names to weights. It is kept as pairs."""

    def checked(self, value: Any) -> tuple[tuple[str, float], ...]:
        def split(text: str) -> tuple[str, float]:
            name, colon, weight = text.rpartition(":")
            return (name.strip(), float(weight.replace(",", "."))) if colon else (text.strip(), 1.0)

        pairs = _by_name(value, split, f"{self.label} must be names, each with a weight or none")
        return tuple(
            (name, Option(f'The weight of "{name}"', float, 1, "", self.limits).checked(weight))
            for name, weight in pairs.items()
        )


@dataclass(frozen=True)
class NamedTexts(Option):
    """A mapping from names to texts, or a list of "name=text". It is kept as pairs."""

    def checked(self, value: Any) -> tuple[tuple[str, str], ...]:
        expected = f"{self.label} must be names, each with its text"
        pairs = _by_name(value, lambda text: [*map(str.strip, text.split("=", 1))], expected)
        texts = {name: Option(f'The prompt of "{name}"', str, "", "").checked(text) for name, text in pairs.items()}
        if len(set(texts.values())) > MAX_PROMPTS:
            raise GessoError(Code.OPTION, f"There are {len(texts)} prompts, and the limit is {MAX_PROMPTS}.")
        return tuple((name, text) for name, text in texts.items() if text.strip())


def _by_name(value: Any, split: Callable[[str], Any], expected: str) -> dict[str, Any]:
    """From a mapping, a text that `split` makes a pair of, or a list of such texts or pairs."""
    entries = value.items() if isinstance(value, Mapping) else [value] if isinstance(value, str) else value
    with suppress(TypeError, ValueError):
        pairs = dict(split(entry) if isinstance(entry, str) else entry for entry in entries or ())
        if all(isinstance(name, str) for name in pairs):
            return pairs
    raise GessoError(Code.OPTION, f"{expected}, not {value!r:.60}.")


@dataclass(frozen=True)
class Names(Option):
    """One name, or a list of them."""

    most: int = 1

    def checked(self, value: Any) -> tuple[str, ...]:
        names = value if isinstance(value, list | tuple) else [] if value is None else [value]
        if len(names) > self.most:
            raise GessoError(Code.OPTION, f"{self.label}: there are {len(names)}, and the limit is {self.most}.")
        return tuple(filter(None, (Option(self.label, str, "", "").checked(name) for name in names)))


@dataclass(frozen=True)
class Numbers(Option):
    """A few whole numbers: one, a list, or a text such as "512x256" or "0, 0, 80, 40"."""

    counts: tuple[int, ...] = (1,)  # how many there may be

    def checked(self, value: Any) -> tuple[int, ...]:
        entries = [] if value is None else value if isinstance(value, list | tuple) else [value]
        found: list[Any] = []
        for entry in entries:
            for word in re.findall(r"[^\s,xX\N{MULTIPLICATION SIGN}]+", entry) if isinstance(entry, str) else [entry]:
                whole = isinstance(word, str) and re.fullmatch(r"(-?\d{1,18})(\.00?)?", word)  # 1.000 may be 1000
                found.append(int(whole[1]) if whole else word)
        if len(found) not in self.counts:
            expected = " or ".join(str(count) for count in self.counts if count)
            raise GessoError(Code.OPTION, f"{self.label} must be {expected} numbers, not {value!r:.60}.")
        return tuple(map(Option(self.label, int, 0, "", self.limits).checked, found))


@dataclass(frozen=True)
class Axes(Option):
    """Any of x, y and z, in any order and case. They are kept as one text, or as "none"."""

    def label_of(self, choice: str) -> str:
        return "None" if choice == "none" else choice.upper()

    def checked(self, value: Any) -> str:
        letters = set("".join(texts_of(value)).lower()) - set(", ")
        is_axes = letters <= set("xyz") and (letters or not value)
        return super().checked(("".join(sorted(letters)) or "none") if is_axes else value)


def option(label: str, kind: type, default: Any, help: str, form: type[Option] = Option, **constraints: Any) -> Any:
    return field(default=default, metadata={"option": form(label, kind, default, help, **constraints)})


def seed_or_random(seed: int | None) -> int:
    return secrets.randbelow(MAX_SEED + 1) if seed is None else seed


@dataclass(frozen=True)
class Options:
    """Of any kind of job. Each field is made by `option`, and one of them is `seed`."""

    kind: ClassVar[str]  # as its recipes name it

    def __post_init__(self) -> None:
        for name, definition in self.definitions().items():
            object.__setattr__(self, name, definition.checked(getattr(self, name)))

    @classmethod
    def definitions(cls) -> dict[str, Option]:
        """In the order of the constructor's parameters."""
        return {
            entry.name: entry.metadata["option"] for entry in sorted(fields(cls), key=lambda each: bool(each.kw_only))
        }

    @classmethod
    def referring(cls, *to: Refers) -> list[str]:
        return [name for name, definition in cls.definitions().items() if definition.refers in to]

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Of a batch's defaults, those that hold beside what a row was given."""
        return defaults

    def models(self, installed: bool) -> list[str]:
        """What the job would load, the slowest first, by which a batch groups its rows.

        With `installed`, they are this machine's, and it raises GessoError for one that is not here.
        """
        return []

    def require_room_in(self, suffix: str) -> None:
        """Raises GessoError if one file of that format cannot hold the result."""
        if (getattr(self, "takes", None) or 1) > 1 and suffix != ".blend":
            raise GessoError(Code.OPTION, "Only a .blend holds several takes.", "Write one, or make one take.")

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        known = list(cls.definitions())
        for name in keywords.keys() - known:
            near = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"The options are {', '.join(known)}."
            raise GessoError(Code.OPTION, f"There is no option named {name}.", remedy)
        return cls(**keywords)


def texts_of(value: object) -> list[str]:
    """The names in an option that holds one or several."""
    names = [value] if isinstance(value, str) else value if isinstance(value, list | tuple) else []
    return [name for name in names if name and isinstance(name, str)]
