"""Stops a run whose chains keep ending in the same way, since the cause is then hardly in the chains."""

import re
from pathlib import Path

from edithero_data.rollout.faults import SetupError
from edithero_data.rollout.ledger import Progress
from edithero_data.rollout.runner import unblock

ALIKE = 3  # chains


class EarlyStop:
    """Is told of each chain as it ends. `ids` are all the chains of the run."""

    def __init__(self, out: Path, ids: list[str]) -> None:
        self.out, self.ids = out, ids
        earlier = [Progress.read(out, id) for id in ids]
        # Failures stop a run only once, so that a method which really fails like that can still be run to the end.
        self.watch_failures = not any(chain.finished or chain.retried for chain in earlier)
        self.ended: list[Progress] = []

    def due(self, progress: Progress) -> bool:
        """Whether to stop, now that this chain has ended."""
        self.ended.append(progress)
        if len(self.ended) < ALIKE:
            return False
        return self._failed_alike() or all(chain.waiting_for for chain in self.ended[-ALIKE:])

    def error(self, reset: bool) -> SetupError:
        """Call this once the workers have stopped. It leaves the chains that failed alike pending."""
        last = self.ended[-1]
        if last.failure is None:
            return SetupError(
                f"Stopped after {ALIKE} chains in a row were left pending, the last at {last.waiting_for}\n"
                "Nothing is counted against the method. Put that right, and run the same command again."
            )
        for id in self.ids:
            if _kind(Progress.read(self.out, id)) == _kind(last):
                unblock(self.out, id, reset)
        return SetupError(
            f"Stopped because the first {ALIKE} chains all failed alike at turn {last.failure['turn']}: "
            f"{last.failure['reason']}\nNothing is counted yet, and the logs are in {self.out}. Put the cause right, "
            "and run the same command again; failures then count."
        )

    def _failed_alike(self) -> bool:
        kinds = {_kind(chain) for chain in self.ended}
        return self.watch_failures and len(kinds) == 1 and None not in kinds


def _kind(chain: Progress) -> tuple[int, str] | None:
    """The turn and the reason of its failure, less the paths and numbers that differ between chains."""
    if chain.failure is None:
        return None
    return chain.failure["turn"], re.sub(r"\S*/\S*|0x[0-9a-f]+|[0-9.]+", "", chain.failure["reason"])
