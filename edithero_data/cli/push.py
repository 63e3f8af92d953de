import click


@click.command()
@click.argument("source")
@click.argument("repository", metavar="USER/NAME")
@click.option("--public", is_flag=True, help="Let anyone see it. Without this it is private.")
@click.option("--metric", metavar="USER/NAME", help="With a dataset: also publish the evaluate module as this Space.")
def command(source: str, repository: str, public: bool, metric: str | None) -> None:
    """Upload a dataset or a report to the Hugging Face Hub.

    SOURCE is a dataset's folder, or what `edithero report` wrote, which becomes a static Space.
    """
    from edithero_data.dataset.push import push
    from edithero_data.report.space import is_report, push_report

    if not is_report(source):
        done = push(source, repository, public=public, metric=metric)
    elif metric is None:
        done = push_report(source, repository, public=public)
    else:
        raise click.UsageError("--metric goes with a dataset, not a report.")
    click.echo(f"Pushed {source} to {done.url} ({'public' if public else 'private'}), revision {done.revision}.")
    if done.metric_url:
        click.echo(f'Pushed the metric to {done.metric_url}. Load it with evaluate.load("{metric}").')
