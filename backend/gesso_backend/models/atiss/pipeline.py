"""The transformer as a `FurniturePlacer`."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.core.rooms.boxes import Boxes
from gesso_backend.core.rooms.floor_plans import ROOM_TYPES, FloorPlan, NamedBoxes
from gesso_backend.core.rooms.furniture import CLASSES, SIZE_LIMITS
from gesso_backend.models.atiss.checkpoints import load_network
from gesso_backend.models.atiss.network import SIDES, RoomTransformer
from gesso_backend.models.atiss.tokens import SOURCES, room_tokens
from gesso_backend.runtime.failures import reading
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.offload import LoadedModel

_RANKING_NOISE = 0.7  # Without it, nearly every take would have its bed in the same corner.
_SIZE_TOLERANCE = 0.15  # in the logarithm of a side. Own sizes that are this near are about as likely as each other


class Atiss(LoadedModel):
    def __init__(self, model: Model, models: ModelCache, _: Reporter) -> None:
        with reading(folder := model.paths()["base"]):
            self._network = load_network(folder).requires_grad_(False)
        super().__init__([self._network], models.device)

    def read_room(self, plan: FloorPlan, pieces: NamedBoxes) -> "AtissProposer":
        return AtissProposer(self._network, plan, pieces, device=self.device)


class AtissProposer:
    """`source` is that of the training rooms which it imitates."""

    def __init__(
        self,
        network: RoomTransformer,
        plan: FloorPlan,
        pieces: NamedBoxes,
        source: str = "designed",
        device: torch.device | str = "cpu",
    ) -> None:
        labels = torch.tensor(ROOM_TYPES.index(plan.room_type)), torch.tensor(SOURCES.index(source))
        self._network, self._device = network, device
        self._room = network.encode(*(one[None].to(device) for one in (*room_tokens(plan, pieces), *labels)))

    def class_chances(self) -> NDArray[np.float64]:
        return self._network.class_logits(self._room)[0].cpu().double().softmax(0).numpy()

    def propose(self, name: str, count: int, rng: np.random.Generator, sizes: NDArray[np.float64] | None) -> Boxes:
        likelihoods = _RANKING_NOISE * rng.gumbel(size=count)

        def choose(attribute: str, logits: Tensor) -> Tensor:
            """By the Gumbel-max trick, on the CPU, so that a seed means the same on every device."""
            logarithms = logits.log_softmax(1).cpu().numpy()
            bins = (logarithms + rng.gumbel(size=logarithms.shape)).argmax(1)
            if attribute not in SIDES:
                likelihoods[:] += logarithms[np.arange(count), bins]
            return torch.from_numpy(bins).to(self._device)

        def resize(drawn: Tensor) -> Tensor:
            if sizes is None:  # Refusals favour whatever is tiny, and would pick it out of the tail.
                return drawn.clamp(*drawn.new_tensor(SIZE_LIMITS[name]) / 100)
            distances = np.linalg.norm(np.log(drawn.cpu().numpy()[:, None] / sizes), axis=-1) / _SIZE_TOLERANCE
            return drawn.new_tensor(sizes[(rng.gumbel(size=distances.shape) - distances).argmax(1)])

        classes = torch.full((count,), CLASSES.index(name), device=self._device)
        boxes = self._network.place(self._room.repeated(count), classes, choose, resize)
        return boxes.cpu().double().numpy()[np.argsort(-likelihoods, kind="stable")]
