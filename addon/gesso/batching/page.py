"""The contact sheet: one HTML file with no scripts, which loads nothing."""

from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from urllib.parse import quote

from gesso.batching.rows import Row
from gesso_backend.core import records

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
"""
_STYLE = """<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { margin: 1.5rem; overflow-wrap: anywhere }
main { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(36rem, 100%), 1fr)) }
article { border: 1px solid #8885; border-radius: 6px; padding: 0 1rem; content-visibility: auto }
figure { display: flex; margin: 0 -1rem }
img { flex: 1; min-width: 0 }
h2 { font-size: 1.1rem; margin: .7rem 0 0 }
p { margin: .3rem 0 .7rem }
small { color: GrayText; font-size: .9rem; font-weight: normal }
.error { color: light-dark(#b3261e, #ff8a80) }
</style>
"""


def is_ours(path: Path) -> bool:
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        return _POLICY in file.read(1000)
    return False


def write(rows: Sequence[Row], path: Path) -> None:
    """A page that would not change is left alone."""
    title, made = escape(path.parent.name), sum(row.file is not None for row in rows)
    problems = [
        f'<li><a class="error" href="#{quote(row.name)}">{escape(row.complaint)}</a>' for row in rows if row.error
    ]
    lines = [
        f"{_HEAD}{_STYLE}<title>{title}</title>\n<h1>{title}</h1>\n<p>{made} of {len(rows)} made.</p>",
        *("<ul>", *problems, "</ul>", "<main>", *map(_card, rows), "</main>\n</html>\n"),
    ]
    text = "\n".join(lines).encode(errors="replace").decode()
    if not path.is_file() or path.read_text(encoding="utf-8", errors="replace") != text:
        records.write_text(text, path)


def _card(row: Row) -> str:
    name, parts = escape(row.name), []
    if (record := row.record) and row.file:
        pictures = (f'<img alt="{name}" src="data:image/jpeg;base64,{escape(each)}">' for each in record.pictures)
        parts.append(f"<figure>{''.join(pictures)}</figure>")
        name = f'<a href="{quote(row.file.name)}">{escape(row.file.name)}</a>'
    parts.append(f"<h2>{name} <small>{escape(row.label)}</small></h2>")
    parts.append(f"<p>{escape(record.recipe['options'].get('prompt', '') if record else row.prompt)}</p>")
    if record:
        facts = [f"Seed {row.seed}"] * (row.seed is not None) + [f"{record.seconds:g} s"]
        facts += [
            f"{model.get('repository') or model['file']} ({model['licence'] or 'your own'})"
            for model in record.recipe["models"]
        ]
        parts.append(f"<p><small>{escape(' · '.join(dict.fromkeys(facts)))}</small></p>")
        parts += [f"<p><small>{escape(note)}</small></p>" for note in record.notes]
    else:
        parts.append(f'<p class="error">{escape(str(row.error))}</p>' if row.error else "<p>Not made yet.</p>")
    return f'<article id="{escape(row.name)}">{"".join(parts)}</article>'
