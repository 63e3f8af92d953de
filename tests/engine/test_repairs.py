import re
from dataclasses import replace

import pytest

from edithero_data.core.errors import EditHeroError
from edithero_data.engine.assembly import checks
from edithero_data.engine.plan import Plan
from edithero_data.engine.planning import repairs, slot_repairs
from edithero_data.engine.planning.replay import PartStore, replay


def first(built, wanted):
    """The first chain, plan and turn whose step is as wanted."""
    for chain in built.dataset:
        plan = Plan.of(chain)
        for turn, step in enumerate(plan.steps, 1):
            if wanted(plan, step):
                return chain, plan, turn
    raise AssertionError("the toy build has no such step")


def test_every_plan_replays_to_its_own_chain_from_the_dataset_alone(built):
    for chain in built.dataset:
        plan = Plan.of(chain)
        assert Plan.of(replace(chain, details=plan.to_json())) == plan
        result = replay(plan, chain.load_part)
        assert (result.chain.hash, result.parts) == (chain.hash, []) and not any(result.problems)


def test_a_nudge_is_rechecked_and_leaves_earlier_turns_alone(built):
    chain, plan, turn = first(built, lambda plan, step: step.op == "add" and step.choice and step.key > 1)
    lifted = replay(repairs.adjust(plan, turn, PartStore(chain.load_part), shift=(0, 0.5, 0)), chain.load_part)
    assert checks.NO_CONTACT in lifted.problems[turn - 1]
    assert lifted.chain.state_hashes[:turn] == chain.state_hashes[:turn]
    assert set(lifted.chain.state_hashes[turn : turn + 1]).isdisjoint(chain.state_hashes)
    shrunk = replay(
        repairs.adjust(plan, turn, PartStore(chain.load_part), rotate=(0, 10, 0), scale=0.95), chain.load_part
    )
    assert not shrunk.problems[turn - 1]


def test_a_swap_changes_the_part_and_its_words_and_can_be_swapped_back(built):
    for op in ("add", "retexture"):
        chain, plan, turn = first(built, lambda plan, step, op=op: step.op == op and step.alternatives)
        store = PartStore(chain.load_part)
        swapped = replay(repairs.swap(plan, turn, 0, store), chain.load_part).chain
        other = plan.steps[turn - 1].alternatives[0]
        assert (other.finish or other.label.noun) in swapped.turns[turn - 1].instruction
        assert swapped.state_hashes[turn] != chain.state_hashes[turn]
        back = repairs.swap(repairs.swap(plan, turn, 0, store), turn, 0, store)
        assert back.steps[:turn] == plan.steps[:turn]


def test_dropping_a_turn_that_a_later_one_needs_names_that_turn(built):
    def needed(plan, step):
        later = plan.steps[step.key :]
        return step.slots[0].startswith("add") and step.op == "add" and any(step.slots == s.slots for s in later)

    chain, plan, turn = first(built, needed)
    store = PartStore(chain.load_part)
    with pytest.raises(EditHeroError, match=f"without turn {turn}") as refusal:
        repairs.drop(plan, turn, store)
    named = int(re.search(r"Drop turn (\d+) first", str(refusal.value))[1])
    assert named > turn and plan.steps[named - 1].slots == plan.steps[turn - 1].slots
    assert len(replay(repairs.drop(plan, named, store), store).chain) == len(chain) - 1


def test_rewording_and_renaming(built):
    chain, plan, turn = first(built, lambda plan, step: plan.family == "M" and step.slots == ("well",))
    renamed = replay(slot_repairs.rename_slot(plan, "well", "rain butt"), chain.load_part).chain
    assert renamed.turns[turn - 1].slots == ("rain_butt",) and "rain butt" in renamed.turns[turn - 1].instruction
    reworded = repairs.reword(plan, turn, " Redo  it. ")
    assert replay(reworded, chain.load_part).chain.turns[turn - 1].instruction == "Redo it."
    assert repairs.reword(reworded, turn, "") == plan


def test_merged_slots_are_retextured_as_one_with_the_stored_picture(built):
    chain, plan, turn = first(built, lambda plan, step: plan.family == "M" and step.slots == ("house",))
    store = PartStore(chain.load_part)
    result = replay(slot_repairs.merge_slots(plan, ["house", "chimney"], "cottage", store), store)
    (cottage,) = (node for node in result.chain.state(turn).mesh.nodes if node.name == "cottage")
    stored = chain.load_part(plan.steps[turn - 1].choice.parts[0]).primitives[0].material.base_color_texture.image
    assert [p.material.base_color_texture.image for p in cottage.primitives] == [stored, stored]
    assert {change.part for change in result.chain.log} - {p.id for p in result.parts} <= set(built.dataset.parts)


def test_repairs_that_make_no_sense_are_refused(built):
    chain, plan, turn = first(built, lambda plan, step: step.op == "add" and step.choice)
    store = PartStore(chain.load_part)
    for repair in (
        lambda: repairs.adjust(plan, turn, store, scale=float("nan")),
        lambda: repairs.adjust(plan, 0, store),
        lambda: repairs.swap(plan, turn, 99, store),
        lambda: slot_repairs.rename_slot(plan, "nothing", "lid"),
        lambda: slot_repairs.rename_slot(plan, "anchor", "??"),
        lambda: slot_repairs.merge_slots(plan, ["anchor"], "body", store),
    ):
        with pytest.raises(EditHeroError):
            repair()
