"""From the text of a cell to an option's value."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option

_TRUTHS = dict.fromkeys(("true", "yes", "y", "on", "1", "x", "wahr", "vrai", "verdadero", "vero"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "n", "off", "0", "falsch", "faux", "falso"), False)


def value_of(text: str, option: Option) -> Any:
    """What cannot be read stays text, for the option to refuse in its own words."""
    if option.limits and option.kind is not tuple:
        return _number(text, option)
    if option.kind is tuple:
        return [item.strip() for item in re.split(r"[|\n]", text) if item.strip()]
    if option.kind is bool:
        return _TRUTHS.get(text.casefold(), text)
    return text.casefold() if option.choices else text


def path_of(text: str, folder: Path) -> Path:
    """A spreadsheet travels between systems, which differ in their slashes, and in how they spell an accent."""
    text = text.strip().strip('"')
    forms = [unicodedata.normalize(form, text.replace("\\", "/")) for form in ("NFC", "NFD")]
    for form in (text, *forms):
        with suppress(OSError, ValueError, RuntimeError):  # too long, with a null, or after a ~ that is nobody's
            if (path := folder / Path(form).expanduser()).exists():
                return path.resolve()
    return folder / text


def _number(text: str, option: Option) -> Any:
    assert option.limits
    digits = re.sub(r"[\s'_]", "", unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-"))
    if re.fullmatch(r"(?i)\d([.,]\d+)?e[+-]?\d\d?", digits):  # unless a spreadsheet has dropped digits to fit it in
        exact = Decimal(digits.replace(",", "."))
        digits = f"{exact:.10f}" if int(exact.as_tuple().exponent) <= 0 else digits
    readings = []
    for point, group in (".,", ",."):
        # In an option that takes fractions, a lone point is a point.
        may_group = group == "," or option.kind is int or point in digits
        grouped = rf"|[1-9]\d{{0,2}}(\{group}\d{{3}})+" if may_group else ""
        if re.fullmatch(rf"[+-]?(\d{{0,20}}{grouped})(\{point}\d+)?", digits) and re.search(r"\d", digits):
            number = float(digits.replace(group, "").replace(point, "."))
            readings.append(int(number) if option.kind is int and number.is_integer() else number)
    low, high = option.limits
    sound = sorted({number for number in readings if isinstance(number, option.kind) and low <= number <= high})
    if len(sound) > 1:
        cause = f'{option.label} is "{text}", which could mean {sound[0]:g} or {sound[1]:.0f}.'
        raise GessoError(Code.OPTION, cause, "Write it without the separator, or with fewer decimals.")
    return [*sound, *readings, text][0]
