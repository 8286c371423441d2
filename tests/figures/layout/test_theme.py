"""What holds for every figure."""

import io
import itertools
import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from shown import AWKWARD, NAMES, STUDY, results_of, texts

from simkit import figures

ONE = {"n": 4, "dgp": "$a"}
DRAWINGS = {
    "lines": lambda r: figures.lines(r, "coverage", "n", theory={"Nominal": 0.95}, title="Title"),
    "points": lambda r: figures.lines(r, "bias", "estimator", select={"n": 4}),
    "lollipop": lambda r: figures.lollipop(r, ["bias", "mse"], select={"n": 4}),
    "heat_map": lambda r: figures.heat_map(r, "bias", "n", "estimator", center=0),
    "nested_loop": lambda r: figures.nested_loop(r, "bias"),
    "zip_plot": lambda r: figures.zip_plot(r, select=ONE | {"estimator": AWKWARD[4:6]}),
    "distributions": lambda r: figures.distributions(r, select=ONE),
    "ecdf": lambda r: figures.ecdf(r, law=stats.norm(), select=ONE),
    "qq": lambda r: figures.qq(r, law=stats.norm(), select=ONE),
    "versus": lambda r: figures.versus(r, "$x", "$\\bad{$", select=ONE, difference=True),
    "convergence": lambda r: figures.convergence(r, "bias", select=ONE),
    "claim": lambda r: figures.claim(r, r.verdicts.index[0]),
}


# matplotlib 3.10.0 calls pyparsing by names that it has since deprecated.
@pytest.mark.filterwarnings("error", "ignore:'[a-z]+[A-Z][a-z]+'.* deprecated")
@pytest.mark.parametrize("name", DRAWINGS)
def test_awkward_names_stay_text_nothing_is_cut_off_and_the_style_is_untouched(name):
    results = results_of(NAMES)
    plt.get_backend()  # This settles an automatic choice, as any figure of pyplot would.
    before = dict(mpl.rcParams)
    figure = DRAWINGS[name](results)
    shown = [text.replace("\\$", "$") for text in texts(figure)]
    assert any("$\\bad{$" in text or "$a" in text for text in shown)
    whole, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
    assert page.contains(*whole.min)
    assert page.contains(*whole.max)
    parts = [*figure.axes, *figure.legends, *figure.texts]
    for one, other in itertools.combinations([each.get_tightbbox() for each in parts], 2):
        assert not one.overlaps(other)
    assert dict(mpl.rcParams) == before
    assert plt.gcf() is figure


def test_an_estimator_keeps_its_colour_whatever_is_selected():
    results, select = results_of(STUDY), {"estimator": "shrunk", "weight": 0.5}
    color = figures.colors(results)["shrunk"]
    assert color != figures.colors(results)["mean"]
    assert color not in figures.colors(results, "weight").values()
    for draw in (figures.lines, figures.lollipop, figures.nested_loop):
        assert draw(results, "bias", select=select).axes[0].lines[0].get_color() == color


def test_the_users_style_does_not_reach_a_figure_that_is_saved_later():
    figure = figures.lines(results_of(STUDY), "bias", select={"weight": 0.5})
    with mpl.rc_context({"pdf.fonttype": 3, "text.usetex": True}):
        pickle.loads(pickle.dumps(figure)).savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/Type3" not in pdf.getvalue()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_palette_stays_distinct_without_red_or_green_cones():
    # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
    protan = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]
    deutan = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]
    linear = mpl.colors.to_rgba_array(figures.PALETTE)[:, :3] ** 2.2
    for matrix in (protan, deutan):
        seen = (linear @ np.transpose(matrix)).clip(0, 1) ** (1 / 2.2)
        assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 0.15
