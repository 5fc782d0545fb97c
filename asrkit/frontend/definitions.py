"""python_speech_features, which defines our mel filters and lifter."""

import sys
import threading
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

_DCT_MODULE = "scipy.fftpack"


@cache
def speech_features() -> Any:
    """The package, with its import of scipy put off until its `mfcc` is called, if ever.

    That import would be nearly half the time of a stage on a short archive.
    """
    if _DCT_MODULE in sys.modules or threading.active_count() > 1:  # one might get the stand-in
        return import_module("python_speech_features")
    sys.modules[_DCT_MODULE] = stand_in = ModuleType(_DCT_MODULE)
    vars(stand_in)["dct"] = lambda *args, **named: import_module(_DCT_MODULE).dct(*args, **named)
    try:
        return import_module("python_speech_features")
    finally:
        del sys.modules[_DCT_MODULE]
