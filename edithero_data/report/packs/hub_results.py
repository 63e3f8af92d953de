"""The file in which a model on the Hugging Face Hub reports its scores."""

import yaml

from edithero_data.scoring.results.summary import Summary

_OFFICIAL = "AlayaLab/EditHero"


def hub_results(summary: Summary, benchmark: str | None) -> bytes:
    """An entry for each of our scores and the paper's. The task's id holds all that decides what it compares with."""
    origin, coverage = summary["dataset"]["origin"], summary["coverage"]
    benchmark = benchmark or (_OFFICIAL if origin == "official" else f"edithero-{origin}")
    task = [summary["protocol"]["id"], summary["track"], summary["subset"] or f"{coverage['chains']}-chains"]
    notes = f"{coverage['turns_delivered']} of {coverage['turns']} turns delivered."
    if summary["seed"] is not None:
        notes += f" Seed {summary['seed']}."
    values = {f"strict_{key}": summary["strict"].get(key) for key in ("overall", "edit_score")}
    values |= {key: summary["means"].get(key) for key in ("IF", "CC_prev", "CC_0")}
    entries = [
        {
            "dataset": {"id": benchmark, "task_id": "_".join(map(str, [*task, key]))},
            "value": round(value, 6),
            "notes": f"{notes} {summary['dataset']['notice'] or ''}".strip(),
        }
        for key, value in values.items()
        if value is not None
    ]
    return yaml.safe_dump(entries, sort_keys=False).encode()
