import pytest
import xarray as xr

import simkit as sk
from simkit._analysis.expressions.calling import UnknownName, call_or_explain, exact_and_quiet

DATA = xr.Dataset({"mse": (("n", "by"), [[1.0, 2], [3, 4]])}, {"n": [1, 2], "by": ["mean", "t"]})


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (lambda s: s.mes, "names 'mes'.*Did you mean 'mse'"),
        (lambda s: s["mes"], "names 'mes'.*Did you mean 'mse'"),
    ],
)
def test_a_missing_variable_is_recognised(expression, message):
    with pytest.raises(UnknownName, match=message):
        call_or_explain(expression, DATA, "It")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (lambda s: s.mse.sel(n=1, by="maen"), "selects 'maen', which 'by'.*Did you mean 'mean'"),
        (lambda s: s.sel({"n": [1, 3]}).mse, "selects 3, which 'n' does not have. Its labels are"),
        (lambda s: s.mse.loc[5], "selects 5, which 'n' does not have"),
        (lambda s: s.mse.sel(n=[1]) - s.mse, "labels differ"),
        (lambda s: s.mse.sel(size=1), "raised KeyError"),
        (lambda s: {}["No variable named 'mes'"], "raised KeyError: No variable"),
        (lambda s: s.mse.mes, "raised AttributeError"),
    ],
)
def test_other_mistakes_are_told_apart_by_where_they_arose(expression, message):
    with exact_and_quiet(), pytest.raises(sk.StudyError, match=message) as raised:
        call_or_explain(expression, DATA, "It")
    assert not isinstance(raised.value, UnknownName)
