"""From a request to the job that serves it."""

import gc
import importlib
import logging
import pkgutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from gesso_backend.core import imports, job_kinds
from gesso_backend.core.errors import Code, GessoError, summary
from gesso_backend.core.messages import Cancelled, Done, DownloadRequest, Event, Failed, ProbeRequest
from gesso_backend.core.options import Options
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import Family, families

if TYPE_CHECKING:
    from gesso_backend.runtime.model_cache import ModelCache

log = logging.getLogger(__name__)


class JobRunner:
    """Imports with the first job, so that the server answers at once and a download does without torch.

    After an error with the code BACKEND, the client starts a new process.
    """

    def preload(self) -> None:
        """Imports what a job with models needs, and leaves the device alone. The first job reports any failure."""
        _import_the_libraries(families().values())

    def ending(self, request: object, reporter: Reporter) -> Event:
        try:
            ending: Event = Done(self.run(request, reporter))
        except GessoError as error:
            log.info("A job ended early", exc_info=True)
            ending = Cancelled() if error.code == Code.CANCELLED else Failed.of(error)
        except Exception as error:
            log.exception("A job failed")
            cause = f"The backend hit an error ({summary(error)})."
            ending = Failed(Code.INTERNAL, cause, "Please report it, with the log.")
        self._tidy()  # only now, when no traceback holds the job's tensors
        return ending

    def run(self, request: object, reporter: Reporter) -> Any:
        reporter.stage("Starting the backend")
        try:
            if isinstance(request, DownloadRequest):
                from gesso_backend.runtime import downloads

                downloads.run(request, reporter)
                return None
            return self._run_on_device(request, reporter)
        except ImportError as error:
            problem = imports.problem(error)
            remedy = "Click Repair in Gesso's preferences, or install Gesso's `backend` extra there."
            raise GessoError(Code.BACKEND, f"The backend's Python, {sys.executable}, {problem}.", remedy) from error

    def _tidy(self) -> None:
        """Give back the memory that a job has worked in."""
        if "models" in vars(self):
            try:
                self.models.end_job()
            except RuntimeError:
                log.exception("The device no longer answers")

    @cached_property
    def models(self) -> "ModelCache":
        from gesso_backend.runtime.model_cache import ModelCache

        return ModelCache()

    def _run_on_device(self, request: object, reporter: Reporter) -> Any:
        if not (module := {ProbeRequest: "gesso_backend.runtime.self_test", **job_kinds.runners()}.get(type(request))):
            raise unknown_request(request)
        options = getattr(request, "options", None)
        if error := _import_the_libraries(_families_for(options)):
            raise ImportError from error
        from gesso_backend.runtime import failures, heartbeat

        with failures.explaining_failures(), heartbeat.watching(reporter):
            return self.models.run_job(partial(importlib.import_module(module).run, request, self.models, reporter))


def unknown_request(request: object) -> GessoError:
    return GessoError(Code.PROTOCOL, f"The backend knows no request of the kind {type(request).__name__}.")


def _families_for(options: object) -> Iterable[Family]:
    """Those that it is expected to load. diffusers alone takes three times as long to import as all the rest."""
    if isinstance(options, Options):
        with suppress(GessoError):  # which the job itself reports
            known = catalogue.models()
            return [known[name].family for name in options.models(installed=True) if name in known]
    return families().values()


def _import_the_libraries(of_families: Iterable[Family]) -> Exception | None:
    loaders = [family.loader for family in of_families if family.loader]
    return next(filter(None, map(_imported, ["", *loaders])), None)


@cache
def _imported(loader: str) -> Exception | None:
    """With no loader, what every job needs.

    Returns what went wrong, which is kept, since a second try would only stumble over half-imported modules. Their
    objects are never garbage. Looking through them would cost a second now, and a fifth after each job.
    """
    gc.disable()
    try:
        if loader:
            pkgutil.resolve_name(loader)
        else:
            importlib.import_module("gesso_backend.runtime.attention").hide_broken_xformers()
    except Exception as error:  # noqa: BLE001 - a missing DLL, a file that is cut off, or packages that do not match
        return error
    finally:
        gc.freeze()
        gc.enable()
    return None
