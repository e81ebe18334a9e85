"""Naming Blender's data in a note."""


def listing(names: list[str]) -> str:
    *others, last = (f'"{name}"' for name in dict.fromkeys(names))
    if len(others) > 2:
        others, last = others[:2], f"{len(others) - 1} more"
    return f"{', '.join(others)} and {last}" if others else last
