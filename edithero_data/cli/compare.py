import click


@click.command()
@click.argument("results", nargs=-1, required=True, metavar="A B [MORE SEEDS]...")
@click.option("--out", metavar="FILE", help="Also write the table, as .md, .tex or .csv.")
def command(results: tuple[str, ...], out: str | None) -> None:
    """Say whether one method really beats another.

    Give a result or pack of each, or the results of all their seeds.
    """
    from edithero_data.report.comparison import compare_all

    comparison = compare_all(results)
    if out is not None:
        comparison.table.save(out)
    click.echo(comparison)
