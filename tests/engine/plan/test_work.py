import numpy as np

from simkit._engine.plan.work import DataCell, Piece, Series, Work, remainder

FAST, SLOW = Series(0, "fast", ()), Series(1, "slow", ())
WORK = Work(DataCell("", ()), (FAST, SLOW), 10, 20)


def piece(series, start, stop, tag=""):
    return Piece(series.number, start, np.zeros(stop - start, np.int8), (), (), {}, 0.0, tag)


def test_nothing_remains_of_finished_work():
    pieces = [piece(FAST, 10, 15), piece(FAST, 15, 20), piece(SLOW, 10, 20)]
    assert remainder([WORK], pieces) == []


def test_a_series_that_is_behind_catches_up_before_both_go_on():
    assert remainder([WORK], [piece(FAST, 10, 14), piece(SLOW, 10, 13)]) == [
        WORK._replace(series=(SLOW,), start=13, stop=14),
        WORK._replace(series=(SLOW, FAST), start=14),
    ]


def test_the_pieces_of_a_check_do_not_count_for_other_work():
    assert remainder([WORK], [piece(FAST, 10, 20, "again"), piece(SLOW, 10, 20, "again")]) == [WORK]
