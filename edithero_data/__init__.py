"""Load, rebuild, score and train on the EditHero benchmark.

`load` opens a dataset, `run` takes your method through its chains, and `check` and `score` judge the outputs.
`compare` and `write_report` present results. For training there are `Pairs`, `Env` and `score_turn`, and `build` makes
new chains. Each has its own `help()`.

Example, after `edithero demo`:
    >>> made = edithero_data.run(lambda request: request.read_mesh(), family="R")
    >>> edithero_data.score(made).summary["strict"]["overall"]
    0.0
"""

import lazy_loader

# The names are listed in __init__.pyi, where editors see their types. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
