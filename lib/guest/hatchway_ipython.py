"""What a program gets for `import IPython` where the image lacks it."""

import types

import hatchway_display as display

core = types.SimpleNamespace(display=display)


def get_ipython() -> None:
    """As outside a notebook."""
