"""Load, rebuild, score and train on the EditHero benchmark."""

import lazy_loader

# The names are listed in __init__.pyi, where editors see their types. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
