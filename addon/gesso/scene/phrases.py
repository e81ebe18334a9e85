"""Naming Blender's data in a note."""


def listing(names: list[str], most: int = 3) -> str:
    *others, last = (f'"{name}"' for name in dict.fromkeys(names))
    if len(others) >= most:
        others, last = others[: most - 1], f"{len(others) - most + 2} more"
    return f"{', '.join(others)} and {last}" if others else last
