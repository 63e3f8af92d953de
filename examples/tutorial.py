"""Builds train chains, trains a small editor on a CPU, validates each checkpoint in memory, runs it and reports it.

    python examples/tutorial.py --out tutorial

It needs the `training` extra. docs/tutorial.md explains each step.
"""

import argparse
import copy
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss
from toy_models import write_toy_models

import edithero_data
from edithero_data.mesh import Material, Mesh, Node, as_mesh
from edithero_data.mesh.srgb import srgb_to_linear
from edithero_data.render import slot_ids

FRAME = "unit-cube+margin=0.15"  # for training and running alike
KEEP, REMOVE, PAINT = range(3)
FEATURES, WORDS = 5, 1024


def words_of(text):
    return re.findall("[a-z]+", text.lower())


def word_counts(instruction):
    numbers = [zlib.crc32(word.encode()) % WORDS for word in words_of(instruction)]
    return torch.tensor(np.bincount(numbers, minlength=WORDS)).float()


def describe_parts(mesh, camera, before, after, instruction):
    """(parts, 5) features of what the pictures and the words say about each part, and (parts, 3) colours seen there."""
    ids = slot_ids(mesh, camera)
    shown = ids >= 0

    def per_part(values):
        return np.bincount(ids[shown], values[shown], len(mesh.nodes))

    changed, pixels = np.abs(after.astype(int) - before).max(2) > 12, per_part(shown).clip(1)
    mentions = [[word in words_of(node.name) for word in words_of(instruction)] for node in mesh.nodes]
    features = [
        per_part(changed) / pixels,
        per_part(changed) / max(changed.sum(), 1),
        np.log(pixels) / 10,
        np.any(mentions, 1),
        np.argmax(mentions, 1) / 10,
    ]
    colours = [per_part(after[..., channel]) / pixels / 255 for channel in range(3)]
    return torch.tensor(np.transpose(features)).float(), torch.tensor(np.transpose(colours)).float()


class Editor(nn.Module):
    """Picks one part of its input, and removes it, paints it or leaves it. It cannot make new shapes."""

    def __init__(self):
        super().__init__()
        self.action = nn.Linear(WORDS, 3)
        self.part = nn.Sequential(nn.Linear(FEATURES, 16), nn.ReLU(), nn.Linear(16, 1))
        self.unlight = nn.Linear(3, 3)  # from a colour in the lit picture to the surface's own

    @torch.no_grad()
    def edit(self, request):
        mesh = as_mesh(request.mesh)
        before, after = (np.asarray(PIL.Image.open(path)) for path in (request.source_image, request.image))
        features, seen = describe_parts(mesh, request.camera, before, after, request.instruction)
        action, part = self.action(word_counts(request.instruction)).argmax(), self.part(features).argmax()
        nodes = list(mesh.nodes)
        if action == PAINT:
            nodes[part] = painted(nodes[part], self.unlight(seen[part]).clamp(0, 1).numpy())
        elif action == REMOVE and len(nodes) > 1:
            del nodes[part]
        return Mesh(tuple(nodes))


def painted(node, colour):
    material = Material((*srgb_to_linear(colour).tolist(), 1.0), metallic=0)
    return Node(node.name, tuple(replace(p, material=material, colors=None) for p in node.primitives))


def examples(data):
    """Three lists of (input, answer): for the action, the part and the colour."""
    actions, parts, colours = [], [], []
    for chain in edithero_data.Pairs(data, form="glb", frame=FRAME).by_chain():
        for turn, pair in enumerate(chain):
            action = {"remove": REMOVE, "retexture": PAINT}.get(pair["op"], KEEP)
            actions.append((word_counts(pair["instruction"]), torch.tensor(action)))
            # In a rollout the editor gets its own output, which may lag behind. So earlier sources are inputs too.
            for given in chain[: turn + 1]:
                mesh, camera = as_mesh(given["source"]), camera_of(given, data)
                names = [node.name for node in mesh.nodes]
                if pair["slots"][0] not in names:
                    continue
                part = names.index(pair["slots"][0])
                pictures = given["source_image"], pair["target_image"]
                features, seen = describe_parts(mesh, camera, *pictures, pair["instruction"])
                parts.append((features, torch.tensor(part)))
                if action == PAINT and given is pair:
                    _, painted_cells = edithero_data.mesh_to_voxels(Mesh((as_mesh(pair["target"]).nodes[part],)))
                    colours.append((seen[part], torch.tensor(painted_cells.mean(0) / 255).float()))
    return actions, parts, colours


def camera_of(pair, data):
    return data.listing(pair["chain"]).camera.cameras()[0].transformed(np.linalg.inv(pair["to_chain"]))


def stacked(rows):
    """Inputs, padded with zeros to one length, and their answers."""
    inputs, answers = zip(*rows)
    return nn.utils.rnn.pad_sequence(inputs, batch_first=True), torch.stack(answers)


def validate(editor, data):
    """The mean `overall` of the editor's own rollouts on the validation chains."""
    env, rewards = edithero_data.Env(data=data, split="validation", method_frame=FRAME), []
    for chain in data.ids("validation"):
        (request, _), done = env.reset(options={"chain": chain}), False
        while not done:
            request, reward, done, _, _ = env.step(editor.edit(request))
            rewards.append(reward)
    env.close()
    return float(np.mean(rewards))


def train(data, checkpoints):
    """Returns the checkpoint that validates best."""
    (words, actions), (features, parts), (seen, colours) = map(stacked, examples(data))
    padding, editor, saved = ~features.any(2), Editor(), []
    optimizer = torch.optim.Adam(editor.parameters(), 0.02)
    for step in range(1, max(checkpoints) + 1):
        loss = cross_entropy(editor.action(words), actions) + mse_loss(editor.unlight(seen), colours)
        loss += cross_entropy(editor.part(features)[..., 0].masked_fill(padding, -1e9), parts)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step in checkpoints:
            saved.append((validate(editor, data), copy.deepcopy(editor)))
            print(f"Step {step}: loss {loss.item():.3f}, validation overall {saved[-1][0]:.3f}")
    return max(saved, key=lambda checkpoint: checkpoint[0])[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default="tutorial", help="a new folder for everything that this makes")
    parser.add_argument("--models", type=Path, help="a folder of your own models, in place of generated ones")
    parser.add_argument("--chains", type=int, default=12, help="how many train chains to build")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    out, models, workers = options.out, options.models, options.workers
    if out.exists():
        parser.error(f"{out} exists. Choose a new folder with --out.")
    torch.manual_seed(0)
    torch.set_num_threads(1)

    if models is None:
        write_toy_models(models := out / "models")
    built = edithero_data.build(
        models,
        out / "data",
        split="train",
        chains=options.chains,
        families="X",
        turns=(5, 6),
        retrieval="words",
        workers=workers,
    )
    data = built.dataset
    print(f"Built {len(data.ids('train'))} train and {len(data.ids('validation'))} validation chains.")

    editor = train(data, checkpoints=(1, 20, 200))
    torch.save(editor.state_dict(), out / "editor.pt")

    results = []
    for name, method in (("editor", editor.edit), ("noop", "noop")):
        run = edithero_data.run(
            method,
            out=out / "runs" / name,
            name=name,
            data=data,
            split="validation",
            method_frame=FRAME,
            workers=workers,
        )
        results.append(edithero_data.score(run, out=out / "results" / name, workers=workers))
    print(edithero_data.compare(*results).verdict)
    print(f"Wrote {edithero_data.write_report(results, out / 'report.html', data, workers=workers)}")


if __name__ == "__main__":
    main()
