"""The command: ``python -m tools.mutants FILE...``."""

import click

from simkit._api.simulating import simulate
from simkit._cli.finding import studies_in
from simkit._engine.pools.session import Session
from simkit._spec.errors import StudyError
from tools.mutants import table
from tools.mutants.checking import check


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--root", default="outputs", show_default=True, help="As for `simkit run`.")
@click.option("--study", "names", multiple=True, help="Check only the study of this name.")
@click.option("--workers", type=int, help="For any replicates that the root lacks.")
def main(files: tuple[str, ...], root: str, names: tuple[str, ...], workers: int | None) -> None:
    """Judge each positive claim in FILES with nearby wrong formulas, and say which survive.

    \b
        python -m tools.mutants studies/voting.py --root scratch --workers 0

    Replicates that the root has are reused, and a mutant reruns no fit. The mutants are: 10% off;
    a whole number off by one; a term dropped; the nearest exponent; and a law with another scale.
    They reach into derived quantities and known values. A bound is only made tighter, in the cells
    that attain it. Rivals that take a mathematician are the study's controls, which are listed too.

    \b
    SURVIVES       the claim still holds with the wrong formula
    inconclusive   it no longer holds, but is not refuted
    within margin  it is nearer than the margin in every cell, so it does not count as caught
    refuted        it is caught

    No margin excuses the whole formula 10% off, a rate's nearest exponent, or a law with 1.5 or 2/3
    times the scale: if one of those holds, it survives. The exit status is 1 if any mutant
    survives, or if a positive claim does not itself hold.
    """
    claims_by_study = {}
    try:
        with Session(root, workers=workers) as session:
            for study, file in studies_in(files, names):
                claims = check(study, simulate(study, session, file=file))
                claims_by_study[study.name] = claims
                click.echo("\n".join(table.lines_of_study(study.name, claims)))
    except StudyError as error:
        raise click.UsageError(str(error)) from None
    faults = list(table.faults(claims_by_study))
    click.echo("\n".join([*table.totals(claims_by_study), *faults]))
    if faults:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
