"""Plain colours for a shape's roles, until it is painted."""

import numpy as np

from gesso_backend.core.assemblies.programs import ShapeProgram

Finish = tuple[tuple[float, float, float], float]  # a linear colour, and a roughness

_WOODS = ((0.42, 0.24, 0.1), (0.2, 0.09, 0.04), (0.58, 0.4, 0.22), (0.3, 0.13, 0.05))
_FABRICS = ((0.1, 0.2, 0.3), (0.4, 0.11, 0.07), (0.14, 0.23, 0.13), (0.5, 0.34, 0.1), (0.3, 0.3, 0.31))
_LINEN, _METAL = (0.8, 0.76, 0.66), (0.05, 0.05, 0.055)


def finishes(program: ShapeProgram, seed: int) -> dict[str, Finish]:
    """By role: one wood and one fabric for the whole shape."""
    rng = np.random.default_rng(seed)
    wood, fabric = (choices[rng.integers(len(choices))] for choices in (_WOODS, _FABRICS))
    found: dict[str, Finish] = {}
    for line in sorted(program.lines, key=lambda line: line.volume):  # the largest of a role decides
        is_soft = bool(line.form and line.form.soft) and min(line.size) > 0.045
        is_upholstered = (
            program.kind in ("sofa", "armchair")
            and line.role not in ("leg", "rail", "detail")
            and min(line.size) > 0.07
        )
        if line.role in ("shade", "cushion"):
            found[line.role] = _LINEN, 0.9
        elif line.role == "handle" or (line.role == "detail" and program.kind in ("cabinet", "lamp")):
            found[line.role] = _METAL, 0.35
        elif line.role == "bedding" or is_upholstered or (is_soft and line.role == "seat"):
            found[line.role] = fabric, 0.9
        else:
            tone = 1.35 if line.role in ("door", "drawer") else 1  # so that fronts stand out
            found[line.role] = (wood[0] * tone, wood[1] * tone, wood[2] * tone), 0.55
    return found
