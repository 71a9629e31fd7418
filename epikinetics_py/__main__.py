"""``python -m epikinetics_py``, for where the ``epikinetics`` command is not on the path."""

from epikinetics_py.cli.main import app

app(prog_name="epikinetics")
