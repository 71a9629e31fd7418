"""Import plotnine, and undo the change that it makes to how every warning is printed."""

import warnings

_format_warning = warnings.formatwarning

import plotnine as p9  # noqa: E402

warnings.formatwarning = _format_warning

__all__ = ["p9"]
