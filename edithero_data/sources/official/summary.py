"""What an import did, and what its checks found."""

from collections import Counter
from dataclasses import dataclass

from edithero_data.dataset.licenses import is_non_commercial
from edithero_data.dataset.reader import Dataset
from edithero_data.dataset.storage.schema import OFFICIAL_RENDERER
from edithero_data.sources.official.agreement import Agreement, describe_agreement
from edithero_data.sources.official.details import agreement_of, details_of


@dataclass(frozen=True)
class ImportSummary:
    """Print it for a report."""

    dataset: Dataset
    chains: list[str]  # the selected chains that the dataset now holds
    unchanged: list[str]  # those of them that it held already
    failures: dict[str, str]  # chain id, or library file: why it was not imported
    states_checked: int  # against checks.json
    states_not_checked: int
    geometry_mismatches: list[str]
    texture_mismatches: list[str]
    warnings: list[str]
    agreement: dict[str, Agreement]  # by chain: our silhouettes and edit masks against the released pictures
    with_parts: bool  # recipes and library parts were asked for

    @property
    def camera_mismatches(self) -> list[str]:
        return [f"{id}: {found.camera_fault}" for id, found in self.agreement.items() if found.camera_fault]

    @property
    def ok(self) -> bool:
        """Texture mismatches do not count: those hashes vary with the image libraries that made them."""
        return not (self.failures or self.geometry_mismatches or self.camera_mismatches)

    def __str__(self) -> str:
        dataset = self.dataset
        edits = sum(len(dataset.listing(id)) for id in self.chains)
        already = f" ({len(self.unchanged):,} were there already)" if self.unchanged else ""
        lines = [f"Imported {len(self.chains):,} chains with {edits:,} edits into {dataset.location.name}{already}."]
        if dataset.origin != "official":
            lines.append("This is not the authors' release, so the dataset is labelled 'imported', not 'official'.")
        pictured = {id: dataset.render_places.get(id, {}).get(OFFICIAL_RENDERER, {}) for id in self.chains}
        whole = sum(turns.keys() >= set(range(1, len(dataset.listing(id)) + 1)) for id, turns in pictured.items())
        rest = " Methods get targets that edithero draws for the others." if whole < len(self.chains) else ""
        lines.append(f"Renders: {whole:,} of these chains have the release's pictures of every turn.{rest}")
        lines.append(describe_agreement(list(self.agreement.values())))

        checks = []
        if self.states_checked:
            found = f"{len(self.geometry_mismatches):,} geometry and {len(self.texture_mismatches):,} texture"
            checks.append(f"{self.states_checked:,} states checked, {found} mismatches")
        if self.states_not_checked:
            checks.append(f"{self.states_not_checked:,} states not checked, for lack of it")
        lines.append(f"checks.json: {'; '.join(checks)}.")

        licenses = Counter(dataset.listing(id).license or "unknown" for id in self.chains)
        lines.append(f"Licences: {'; '.join(f'{name} ({count:,})' for name, count in licenses.most_common())}.")
        if restricted := sum(count for name, count in licenses.items() if is_non_commercial(name)):
            lines.append(f"Non-commercial use only: {restricted:,} of these chains. --license commercial omits them.")

        splits = Counter(dataset.parts.index["split"].to_pylist())
        lines.append(f"Parts: {splits['test']:,} in test, {splits['train']:,} in train.")
        if not self.with_parts:
            lines.append("Library parts and recipes (with checks.json) were not fetched. --parts adds them.")
        elif splits["train"] * 10 < splits["test"]:
            lines.append("The release's parts belong to test chains, so train is (nearly) empty. --library adds some.")
        return "\n".join(lines)


def summarize(
    dataset: Dataset, ids: list[str], unchanged: list[str], failures: dict[str, str], warnings: list[str], parts: bool
) -> ImportSummary:
    """From what the chains store, so that a resumed or repeated import reports the same."""
    details = {id: details_of(dataset, id) for id in ids}
    warnings = [*warnings, *(f"{id}: {warning}" for id, found in details.items() for warning in found.warnings)]
    if derived := sum(found.regions != "masks.json" for found in details.values()):
        warnings.append(f"{derived:,} chains have no usable masks.json, so each turn names the nodes that changed.")
    return ImportSummary(
        dataset=dataset,
        chains=ids,
        unchanged=unchanged,
        failures=failures,
        states_checked=sum(found.checks.checked for found in details.values()),
        states_not_checked=sum(found.checks.unchecked for found in details.values()),
        geometry_mismatches=[f"{id}, {text}" for id, found in details.items() for text in found.checks.geometry],
        texture_mismatches=[f"{id}, {text}" for id, found in details.items() for text in found.checks.texture],
        warnings=warnings,
        agreement={id: agreement_of(dataset, id) for id in ids},
        with_parts=parts,
    )
