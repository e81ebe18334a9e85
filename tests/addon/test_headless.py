"""Calling a function in a background Blender."""

from contextlib import closing

from gesso import headless
from gesso.client.setup.environment import SetupNeeded
from gesso.client.task import Task


def test_an_error_of_a_subclass_reaches_the_background_blender_and_comes_back():
    def serve(_question):
        yield
        raise SetupNeeded("The backend is not set up.", "Set Up")

    with closing(headless.Blender("")) as blender:
        error = Task(blender.call("gesso.headless.child:ask", ["anything"], serve)).result()
    assert (error.code, error.cause) == ("backend", "The backend is not set up.")
