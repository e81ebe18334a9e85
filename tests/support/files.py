"""Opening a mesh file as the scene, and writing the scene as one."""

from gesso.scene.io.files import Output, add_to, open_input
from gesso.scene.io.outputs import Outputs


def read(path):
    """Replace the scene with the file's, and return its visible meshes and instances of them."""
    return open_input(path).objects


def write(path):
    """Write the scene, which any format but .blend alters. Returns notes."""
    with Outputs() as outputs:
        return add_to(Output(outputs, path))
