"""Chooses which chains to try, so that every host gets one and the families stay in proportion."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from edithero_data.engine.jobs import Attempt, AttemptResult
from edithero_data.engine.plan import Plan

ROUNDS = 4  # how many chains of one recipe a host may get
# Retextures nearly always succeed and replacements seldom, so the families do not get equal shares.
SHARES = {"A": 1.0, "G": 1.2, "M": 0.5, "P": 1.1, "R": 0.7, "X": 1.2}
MOST_RETEXTURES = 0.3  # of the turns. Beyond that, a host that has a chain gets families with retextures last


class Schedule:
    """One split's attempts. They are handed out in waves that depend on earlier outcomes alone, never on timing."""

    def __init__(self, hosts: Sequence[Plan], recipes: Sequence[str], turns: tuple[int, int], seed: int) -> None:
        self.made: list[tuple[Attempt, AttemptResult]] = []
        self.waiting: dict[str, list[Attempt]] = {}  # by host
        for number, plan in enumerate(sorted(hosts, key=lambda plan: random.Random(f"{seed} {plan.host}").random())):
            order = [recipes[(number + shift) % len(recipes)] for shift in range(len(recipes))]
            self.waiting[plan.host] = [
                _attempt(plan, recipe, repeat, turns, seed)
                for repeat in range(ROUNDS)
                for recipe in order
                if not (repeat and recipe == "A-assembly")
            ]

    def record(self, attempt: Attempt, result: AttemptResult) -> None:
        """A recipe that fails on a host after its first round is not tried there again."""
        given_up = attempt.repeat and not result.operations
        self.waiting[attempt.plan.host] = [
            other
            for other in self.waiting[attempt.plan.host]
            if other.plan.id != attempt.plan.id and not (given_up and other.recipe == attempt.recipe)
        ]
        if result.operations:
            self.made.append((attempt, result))

    def wave(self, wanted: int) -> list[Attempt]:
        """No more attempts than chains are missing, and one for a host at most. Empty when the work is done."""
        chains = Counter(attempt.plan.host for attempt, _ in self.made)
        families = Counter(attempt.plan.family for attempt, _ in self.made)
        seen = defaultdict(set)
        for attempt, result in self.made:
            seen[attempt.plan.host].add(result.digest)

        operations = Counter(op for _, result in self.made for op in result.operations)
        crowded = operations["retexture"] > MOST_RETEXTURES * operations.total()

        def stage(attempt: Attempt) -> tuple[bool, bool, int]:
            served = chains[attempt.plan.host] > 0
            return served, served and crowded and attempt.plan.family in "MX", attempt.repeat

        need = {host: min(map(stage, left)) for host, left in self.waiting.items() if left}
        hosts = sorted(need, key=lambda host: (need[host], chains[host]))
        wave = []
        for host in hosts[: max(wanted - len(self.made), 0)]:
            if need[host] == need[hosts[0]]:
                options = [attempt for attempt in self.waiting[host] if stage(attempt) == need[host]]
                attempt = min(options, key=lambda a: (families[a.plan.family] + 1) / SHARES[a.plan.family])
                families[attempt.plan.family] += 1
                wave.append(replace(attempt, seen=frozenset(seen[host])))
        return wave


def _attempt(plan: Plan, recipe: str, repeat: int, turns: tuple[int, int], seed: int) -> Attempt:
    kind = "_assembly" if recipe == "A-assembly" else ""
    id = f"{recipe[0]}/{plan.id}{kind}_s{seed}{f'-{repeat + 1}' if repeat else ''}"
    return Attempt(replace(plan, id=id, family=recipe[0]), recipe, _length(id, recipe, plan, turns), turns[0], repeat)


def _length(id: str, recipe: str, plan: Plan, turns: tuple[int, int]) -> int:
    """Most chains are short, as in the official set. Some mixed ones, on hosts with much to edit, aim for the most."""
    rng = random.Random(f"length {id}")
    roomy = plan.label.kind in ("ground", "table", "cabinet", "kitchen")
    odds = {
        "G": 0.25 * roomy,
        "X": 0.4 if roomy else 0.1 * (plan.label.kind in ("car", "wagon", "boat", "person")),
    }.get(recipe, 0)
    if recipe == "A-assembly" or rng.random() < odds:
        return turns[1]
    return min(turns[0] + int(rng.triangular(0, 10, 3)), turns[1])
