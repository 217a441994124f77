"""Dialogues, and where they come from.

`formats` has camvr's own records and files, and `readers` reads the files that users have. The builders, which share
`building` and `drawing`, are the other modules, each named as in `camvr data build NAME`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # the names are in __init__.pyi
