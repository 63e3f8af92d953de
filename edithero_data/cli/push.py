import click


@click.command()
@click.argument("dataset")
@click.argument("repository", metavar="USER/NAME")
@click.option("--public", is_flag=True, help="Let anyone see it. Without this it is private.")
@click.option("--metric", metavar="USER/NAME", help="Also publish the evaluate module as this Space.")
def command(dataset: str, repository: str, public: bool, metric: str | None) -> None:
    """Upload the folder DATASET to the Hugging Face Hub."""
    from edithero_data.dataset.push import push

    done = push(dataset, repository, public=public, metric=metric)
    click.echo(f"Pushed {dataset} to {done.url} ({'public' if public else 'private'}), revision {done.revision}.")
    if done.metric_url:
        click.echo(f'Pushed the metric to {done.metric_url}. Load it with evaluate.load("{metric}").')
