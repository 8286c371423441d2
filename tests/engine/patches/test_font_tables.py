import io
import re
import zlib

from fontTools.ttLib import TTFont

import simkit as sk
from simkit._engine.patches.font_tables import layout_tables_dropped


def embedded_font():
    figure, ax = sk.figures.subplots(figsize=(1, 1))
    ax.set(title="Verified", xticks=[], yticks=[])
    pdf = io.BytesIO()
    figure.savefig(pdf, format="pdf")
    stream = re.search(rb"/Length1 .*?stream\n(.*?)endstream", pdf.getvalue(), re.DOTALL)
    return TTFont(io.BytesIO(zlib.decompress(stream[1])))


def test_an_embedded_font_loses_its_layout_tables_and_keeps_its_outlines():
    with layout_tables_dropped():
        slim = embedded_font()
    usual = embedded_font()
    assert "GPOS" in usual
    assert "GPOS" not in slim
    assert slim["glyf"]["V"] == usual["glyf"]["V"]
    assert slim["hmtx"]["V"] == usual["hmtx"]["V"]
