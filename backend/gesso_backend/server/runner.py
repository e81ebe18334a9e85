"""From a request to the job that serves it."""

import sys
from functools import cached_property
from typing import TYPE_CHECKING

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.requests import TextureRequest, TextureResult

if TYPE_CHECKING:
    from gesso_backend.models.library import Library


class JobRunner:
    """Imports torch with the first job, so that the server answers at once and can say what is not installed."""

    def __call__(self, request: TextureRequest, reporter: Reporter) -> TextureResult:
        reporter.stage("Starting the backend")
        try:
            from gesso_backend.jobs import texture
            from gesso_backend.models.devices import is_out_of_memory, release_memory
        except ModuleNotFoundError as error:
            cause = f"The backend's Python, {sys.executable}, lacks the package {error.name}."
            raise GessoError(Code.BACKEND, cause, "Install Gesso's `backend` extra there.") from error
        try:
            return texture.run(request, self.models, reporter)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            remedy = "Close other programs that use it, or choose a smaller model or size."
            raise GessoError(Code.MEMORY, "The device ran out of memory.", remedy) from error
        finally:
            if "models" in vars(self):
                release_memory(self.models.device)

    @cached_property
    def models(self) -> "Library":
        from gesso_backend.models.library import Library

        return Library()
