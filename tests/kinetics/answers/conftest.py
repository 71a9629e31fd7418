import pytest

import epikinetics_py as ek


@pytest.fixture(scope="session")
def fit_of(make_fit, small_study):
    """Make up a fit of the small study, or of a changed copy, with any formula."""

    def build(formula="~ 1", data=small_study, diverging=False, **options):
        prepared = ek.prepare_data(data, formula, lower_limit=32, upper_limit=512, **options)
        return make_fit(prepared, diverging=diverging)

    return build
