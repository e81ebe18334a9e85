"""Shape programs that fill the boxes of the classes which `assemble` has a kind for."""

from gesso_backend.core.assemblies import stored
from gesso_backend.core.rooms.boxes import SIZE
from gesso_backend.core.rooms.floor_plans import NamedBoxes
from gesso_backend.features.assemble.proposing import sample_programs
from gesso_backend.models.protocols import PartGenerator

KINDS = {name: name for name in ("armchair", "bed", "chair", "sofa", "stool")}
KINDS |= dict.fromkeys(("coffee table", "desk", "dining table", "side table"), "table")
KINDS |= dict.fromkeys(("counter", "dresser", "tv stand"), "cabinet")
KINDS |= {"desk lamp": "lamp", "floor lamp": "lamp", "ottoman": "stool", "shelving unit": "shelf"}


def programs_for(pieces: NamedBoxes, skipped: list[str], generator: PartGenerator, seed: int) -> list[str]:
    """As JSON, or empty for a piece that gets none. Pieces of one class and size get the same, as a set of chairs."""
    keys = [(name, tuple(box[SIZE].tolist())) for name, box in zip(pieces.classes, pieces.boxes, strict=True)]
    wanted = [key for key in dict.fromkeys(keys) if key[0] in KINDS and key[0] not in skipped]
    programs = sample_programs(generator, [(KINDS[name], size) for name, size in wanted], seed)
    found = {key: stored.to_json(program) for key, program in zip(wanted, programs, strict=True) if program}
    return [found.get(key, "") for key in keys]
