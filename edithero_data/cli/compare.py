import click


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--out", metavar="FILE", help="Also write the table, as .md, .tex or .csv.")
def command(a: str, b: str, out: str | None) -> None:
    """Say whether result A really differs from result B."""
    from edithero_data.report.comparison import compare

    comparison = compare(a, b)
    if out is not None:
        comparison.table.save(out)
    click.echo(comparison)
