"""Speech recognition in noise. docs/python.md describes the names here, which are kept stable."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the names. Each is imported when it is first used, since every command starts
# by importing this package.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
