"""What a build made, and what it left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from edithero_data.dataset.chain import FAMILIES
from edithero_data.dataset.reader import Dataset


@dataclass
class BuildSummary:
    """What a build made, and what it left out. Chains that the folder had from the same command count as made."""

    dataset: Dataset = field(init=False)
    chains: int = 0
    edits: int = 0
    hosts: int = 0
    splits: Counter[str] = field(default_factory=Counter)  # chains
    families: Counter[str] = field(default_factory=Counter)  # chains
    operations: Counter[str] = field(default_factory=Counter)  # turns
    empty_families: dict[str, str] = field(default_factory=dict)  # those asked for that got no chain, with the reasons
    compared_with: list[str] = field(default_factory=list)  # the datasets whose models were excluded
    excluded: dict[str, str] = field(default_factory=dict)  # models that those hold, with how each was recognised
    skipped: dict[str, str] = field(default_factory=dict)  # models, with the reasons
    rejections: Counter[str] = field(default_factory=Counter)  # candidate edits, by the check that they failed
    shortfall: str | None = None  # why there are fewer chains than were asked for
    looking_seconds: float = 0.0  # that workers spent on new names and verdicts from a vision model

    def __str__(self) -> str:
        lines = [
            f"Built {_counted(self.chains, 'chain')} with {self.edits:,} edits on {_counted(self.hosts, 'host')} "
            f"({_tally(self.families)}).",
            f"Chains by split: {_tally(self.splits)}. Edits: {_tally(self.operations)}.",
        ]
        if self.shortfall:
            lines.append(self.shortfall)
        lines += [f"No chain of family {f} ({FAMILIES[f]}): {why}." for f, why in self.empty_families.items()]
        if self.compared_with:
            lines.append(f"Excluded {_counted(len(self.excluded), 'model')} found in {', '.join(self.compared_with)}.")
            lines += _by_reason(self.excluded)
        elif self.splits.keys() - {"test"}:
            lines.append("There was no ./edithero to keep out of training. Name the data you test on with --exclude.")
        if self.skipped:
            lines.append(f"Skipped {len(self.skipped)} of the models (those that are not hosts still serve as props):")
            lines += _by_reason(self.skipped)
        if self.rejections:
            lines += ["Candidate edits rejected:", *(f"  {n:6,}  {r}" for r, n in self.rejections.most_common())]
        if self.looking_seconds >= 1:
            lines.append(f"Looking at pictures took {self.looking_seconds:,.0f} s of the workers' time.")
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


def _by_reason(reasons: dict[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        files = [file for file, own in reasons.items() if own == reason]
        more = f" and {len(files) - 5} more" if len(files) > 5 else ""
        yield f"  {', '.join(files[:5])}{more}: {reason}"
