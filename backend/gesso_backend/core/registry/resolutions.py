"""The resolution of the voxels at which a model works on a device."""

from dataclasses import replace

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.model import Model


def resolution_for(model: Model, asked: int | None, device: Device, is_auto: bool, notes: list[str]) -> int | None:
    """The one that was asked for, or else the finest that fits. With auto, what cannot be had only adds a note."""
    needs = {int(side): size * device.bytes_per_weight / 2 for side, size in model.settings.resolutions.items()}
    if not needs:
        if asked:
            notes.append(f"{model.label} has no choice of resolution, so that option had no effect.")
        return None
    wanted = asked or max(needs)
    allowed = [wanted] if asked and not is_auto else [side for side in needs if side <= wanted]
    chosen = max((side for side in allowed if needs[side] <= device.memory_gb), default=min(allowed))
    if needs[chosen] > device.memory_gb and device.offloads:  # the system's own memory can swap
        cause = (
            f"{model.label} needs {needs[chosen]:.1f} GB at a resolution of {chosen}, which is too much for {device}."
        )
        raise GessoError(
            Code.MEMORY, cause, f"Choose {'a lower resolution' if chosen > min(needs) else 'another model'}."
        )
    if chosen != wanted:
        notes.append(f"A resolution of {wanted} does not fit this device, so it was made at {chosen}.")
    return chosen


def at_resolution(model: Model, resolution: int | None) -> Model:
    """With the memory that it needs there, so that other models make room for that much."""
    needed = model.settings.resolutions.get(str(resolution), model.memory.resident)
    return replace(model, memory=replace(model.memory, working=needed - model.memory.weights))
