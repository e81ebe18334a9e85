"""NVIDIA's cards as the driver's own library lists them. A Flatpak has that library, and no nvidia-smi."""

import ctypes
import sys
from typing import Any

LIBRARY = "nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1"


def gpus() -> list[list[str]]:
    """Each one's name, compute capability, driver and mebibytes, as nvidia-smi words them. Raises OSError."""
    library = ctypes.CDLL(LIBRARY)

    def call(function: str, *arguments: Any) -> None:
        if not hasattr(library, function) or getattr(library, function)(*arguments):
            raise OSError(f"{function} failed")

    call("nvmlInit_v2")
    try:
        driver, name, count = ctypes.create_string_buffer(96), ctypes.create_string_buffer(96), ctypes.c_uint()
        call("nvmlSystemGetDriverVersion", driver, len(driver))
        call("nvmlDeviceGetCount_v2", ctypes.byref(count))
        found = []
        for index in range(count.value):
            device, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
            memory = (ctypes.c_ulonglong * 3)()  # total, free and used bytes
            call("nvmlDeviceGetHandleByIndex_v2", index, ctypes.byref(device))
            call("nvmlDeviceGetName", device, name, len(name))
            call("nvmlDeviceGetCudaComputeCapability", device, ctypes.byref(major), ctypes.byref(minor))
            library.nvmlDeviceGetMemoryInfo(device, memory)  # left at 0 by a GPU that shares the system's
            capability = f"{major.value}.{minor.value}"
            found.append([name.value.decode(), capability, driver.value.decode(), str(memory[0] // 2**20)])
        return found
    finally:
        library.nvmlShutdown()
