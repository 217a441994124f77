"""A fixed-size dialogue memory (VCMU) and a context-driven visual focus (AVFG) for vision-language models."""

import lazy_loader

__version__ = "0.1.0"

# On first use, so that `import camvr` does not pay for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # the names are in __init__.pyi
