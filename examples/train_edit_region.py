"""Trains a small network to find the points that an instruction is about, then tries it on the test chains.

    edithero demo && python examples/train_edit_region.py

It sees the source point cloud and the instruction's words. Needs the `training` extra; runs on a CPU.
"""

import argparse
import re
import zlib

import torch
from torch import nn

from edithero_data.dataset.training import Pairs

WORDS, WIDTH = 1024, 32


class EditRegion(nn.Module):
    """Gives each point a logit from its place and colour, the whole shape, and a bag of hashed words."""

    def __init__(self) -> None:
        super().__init__()
        self.points = nn.Sequential(nn.Linear(6, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.words = nn.EmbeddingBag(WORDS, WIDTH)
        self.head = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, points: torch.Tensor, instructions: list[str]) -> torch.Tensor:
        """(B, N, 6) points to (B, N) logits."""
        tokens = [
            [zlib.crc32(word.encode()) % WORDS for word in re.findall(r"\w+", text.lower())] for text in instructions
        ]
        text = torch.cat([self.words(torch.tensor([ids])) for ids in tokens])
        local = self.points(points)
        shape = local.amax(1, keepdim=True).expand_as(local)
        return self.head(torch.cat([local, shape, local * text[:, None]], 2)).squeeze(2)


def ranking_score(model: EditRegion, pairs: Pairs) -> float:
    """The chance that an edited point outranks an untouched one of the same model (AUC). Guessing gets 0.5."""
    scores = []
    with torch.no_grad():
        for batch in pairs.loader(shuffle=False):
            for logits, edited in zip(model(batch["source"], batch["instruction"]), batch["source_edited"]):
                if edited.any() and not edited.all():  # an addition names nothing in its source
                    scores.append((logits[edited, None] - logits[~edited]).sign().mean().item() / 2 + 0.5)
    return sum(scores) / len(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", default="edithero", help="a dataset folder or Hub id")
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()

    torch.manual_seed(0)
    train, test = (Pairs(options.data, split=split, points=512, image_size=None) for split in ("train", "test"))
    model, loader = EditRegion(), train.loader(8, num_workers=options.workers)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    loss_of = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(5.0))  # few points are edited
    print(f"Before: AUC {ranking_score(model, train):.2f} on train, {ranking_score(model, test):.2f} on test")
    for epoch in range(1, options.epochs + 1):
        total = 0.0
        for batch in loader:
            loss = loss_of(model(batch["source"], batch["instruction"]), batch["source_edited"].float())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        if epoch == 1 or epoch % 10 == 0:
            print(f"Epoch {epoch}: loss {total / len(loader):.3f}")
    print(f"After: AUC {ranking_score(model, train):.2f} on train, {ranking_score(model, test):.2f} on test")


if __name__ == "__main__":
    main()
