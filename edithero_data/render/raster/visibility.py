"""Finds the triangles that each sample of an image sees.

A pixel has one sample at its centre, or four on a rotated grid. Samples are stored in horizontal strips, 16 to each
column of a strip (16 pixels, or 4), and a triangle is tested against a whole column at once. Depth is stored as its
reciprocal, *nearness*, which is linear on the screen; 0 is the background.
"""

import math
import operator
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from edithero_data.core.errors import EditHeroError, MeshError
from edithero_data.core.vectors import (
    Memory,
    Rows,
    Value,
    Variable,
    constant,
    fold,
    loop,
    maximum,
    minimum,
    vector_kernel,
    when,
    where,
)
from edithero_data.render.cameras import Camera

SAMPLE_X = np.array([0.375, 0.875, 0.125, 0.625])  # where a pixel's four samples lie across it, from the top one on
COLUMN = 16  # samples in one column of a strip
LAYERS = 16  # translucent surfaces kept per sample, nearest first
MAX_SIZE = 4096  # pixels
OVERDRAW = 5_000  # how many times over the triangles may cover the whole frame
STRIP_SHIFT = 12  # a column is named by its strip, shifted by this many bits, plus its place across the image

# Surfaces whose depths agree to this fraction coincide, and the one drawn first is kept.
_TIE = 2e-5
_AHEAD, _BEHIND = 1 + _TIE, 1 - _TIE
_BACK_FACE = 1 - 2 * _TIE  # of two coincident faces, the one that faces the camera wins
_LAYER_COST = 16  # of keeping a translucent sample, in opaque ones

_LANES = 8  # triangles set up at once, and samples tested at once: a *band* is the upper or lower half of a strip
_BATCH = 64  # triangles set up before any is drawn
_SMALL = 16  # the most columns and bands in a triangle's box for it to be queued
_QUEUED = 96  # bands of small triangles that are gathered before they are drawn
_BAND_SHIFT = 8  # a queued band is its number, shifted by this many bits, plus its triangle's place in the batch
# For each mask of 8 lanes, the lanes that are set and then the others.
SET_FIRST = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int32)

_scratch = threading.local()

Window = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


@dataclass(frozen=True)
class Visibility:
    """What one camera sees. The arrays are this thread's scratch space, and the next `rasterize` overwrites them."""

    nearness: np.ndarray  # (1 + LAYERS, strips, size * COLUMN) float32; layer 0 is the opaque surface
    triangles: np.ndarray  # the same shape, int32; layer 0 has -1 for the background
    counts: np.ndarray  # the shape of one layer, uint8: the translucent layers in use
    touched: np.ndarray  # (strips, size) uint8: 1 for the columns that may be covered
    samples: int = 0  # how many were tested, as `sample_budget` counts them

    def image(self, values: np.ndarray) -> np.ndarray:
        """Rearrange one layer's values, at one sample per pixel, as (size, size)."""
        size = values.shape[1] // COLUMN
        return values.reshape(-1, size, COLUMN).swapaxes(1, 2).reshape(-1, size)[:size]

    def columns(self) -> np.ndarray:
        """The names of the touched columns, in order, as int32."""
        names = np.empty(self.touched.size + 1, np.int32)
        return names[: _name_touched(self.touched, names)]


def camera_frame(camera: Camera) -> np.ndarray:
    """(4, 3) float64: the camera's x (right), y (down) and z (ahead), then its eye."""
    return np.array([camera.right, np.negative(camera.up), np.negative(camera.back), camera.eye], np.float64)


def rasterize(
    positions: np.ndarray,
    faces: np.ndarray,
    opaque: np.ndarray,
    translucent: np.ndarray,
    camera: Camera,
    rate: int,
    window: Window | None = None,
) -> Visibility:
    """Draw the faces listed in `opaque` and then in `translucent`, with `rate` (1 or 4) samples per pixel.

    With a `window`, only the samples inside it are right.
    """
    size = camera.size
    if not 1 <= size <= MAX_SIZE:
        raise EditHeroError(f"Images can be 1 to {MAX_SIZE} pixels wide, not {size}.")
    seen = _buffers(size, rate, bool(len(translucent)))
    target = seen.nearness, seen.triangles, seen.counts, seen.touched
    _clear(seen.columns(), *target)
    screen, behind = project(positions, camera)
    budget, box = sample_budget(size), np.array(window or (0, 0, size, size), np.int32)
    for order, draw in ((opaque, _draw_opaque), (translucent, _draw_translucent)):
        if window and not behind:
            near = np.empty(len(order) + 1, np.int32)
            order = near[: _near_window(screen, faces, order, box, np.empty(len(screen), np.uint8), near)]
        if len(order):
            parts = _clipped(positions, screen, faces, order, camera) if behind else (screen, faces, order, order)
            budget = draw(*parts, rate, box, *target, budget)
    if budget < 0:
        raise MeshError(f"too many overlapping triangles to draw: they cover the image over {OVERDRAW:,} times")
    return replace(seen, samples=sample_budget(size) - budget)


def sample_budget(size: int) -> int:
    """How many samples one view may test."""
    return OVERDRAW * max(size, 420) ** 2 * 4


def project(positions: np.ndarray, camera: Camera) -> tuple[np.ndarray, bool]:
    """(V, 4) float64 x, y and nearness, and whether any vertex is behind the near plane, where nearness is -1."""
    screen = np.empty((len(positions), 4))
    lens = float(camera.focal), camera.size / 2, float(camera.near)
    return screen, bool(_project(positions, camera_frame(camera), *lens, screen))


def _buffers(size: int, rate: int, layered: bool) -> Visibility:
    """Kept between calls: faulting in fresh pages would cost more than drawing on them."""
    held: Visibility | None = getattr(_scratch, f"rate{rate}", None)
    if held is None or held.touched.shape[1] != size or (layered and len(held.nearness) == 1):
        shape = (1 + LAYERS * layered, math.ceil(size * rate / COLUMN), size * COLUMN)
        counts, touched = np.empty(shape[1:], np.uint8), np.ones((shape[1], size), np.uint8)
        held = Visibility(_aligned(shape, np.float32), _aligned(shape, np.int32), counts, touched)
        setattr(_scratch, f"rate{rate}", held)
    return held


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array of 4-byte items in which each column is one cache line."""
    room: np.ndarray = np.empty(math.prod(shape) + COLUMN, dtype)
    return room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def _clipped(
    positions: np.ndarray, screen: np.ndarray, faces: np.ndarray, order: np.ndarray, camera: Camera
) -> tuple[np.ndarray, ...]:
    """The parts of the faces beyond the near plane: a new screen and faces, their order, and the face each is from."""
    frame, corners = camera_frame(camera), faces[order]
    following, inside = np.roll(corners, -1, 1), screen[corners, 2] >= 0
    crossing = inside != np.roll(inside, -1, 1)
    # Neighbours must cut their shared edge at the very same point, so every cut starts from the end that shows.
    ends = np.where(inside, corners, following)[crossing], np.where(inside, following, corners)[crossing]
    with np.errstate(all="ignore"):
        a, b = (
            np.array([x * axis[0] + y * axis[1] + z * axis[2] for axis in frame[:3]])
            for x, y, z in ((positions[end] - frame[3]).T for end in ends)
        )
        x, y, _ = camera.size / 2 + camera.focal * (a + (a[2] - camera.near) / (a[2] - b[2]) * (b - a)) / camera.near
        cuts = np.column_stack([x, np.rint(y * 4096) / 4096, *np.ones((2, len(x))) / camera.near])
    outline = np.dstack([corners, len(screen) - 1 + crossing.cumsum().reshape(-1, 3)]).reshape(-1, 6)
    kept = np.dstack([inside, crossing]).reshape(-1, 6)
    outline = np.take_along_axis(outline, np.argsort(~kept, 1, kind="stable"), 1)
    drawn = kept.sum(1)[:, None] >= (3, 4)
    pieces = np.ascontiguousarray(outline[:, [[0, 1, 2], [0, 2, 3]]][drawn], np.int32)
    return np.vstack([screen, cuts]), pieces, np.arange(len(pieces), dtype=np.int32), order[np.nonzero(drawn)[0]]


def column_start(name: Value, size: Value) -> Value:
    """Where a column is among all of them, from its name."""
    name = name.to(np.int64)
    return (name >> STRIP_SHIFT) * size + (name & MAX_SIZE - 1)


@vector_kernel
def _name_touched(touched: Memory, names: Memory) -> Value:
    strips, size = touched.shape
    count = Variable(constant(0, np.int64))
    for strip in loop(0, strips):
        for x in loop(0, size):
            names[count.value] = (strip << STRIP_SHIFT | x).to(np.int32)
            count.value += touched[strip * size + x].to(np.int64)
    return count.value


@vector_kernel
def _clear(names: Memory, nearness: Memory, triangles: Memory, counts: Memory, touched: Memory) -> None:
    for i in loop(0, names.shape[0]):
        column = column_start(names[i], touched.shape[1])
        touched[column] = 0
        for array, blank in ((nearness, 0), (triangles, -1), (counts, 0)):
            array[column * COLUMN] = [blank] * COLUMN


@vector_kernel
def _project(positions: Memory, frame: Memory, focal: Value, half: Value, near: Value, screen: Memory) -> Value:
    count, behind = positions.shape[0], Variable(constant([False] * _LANES, bool))
    for first in loop(0, count, _LANES):
        rows = [minimum(first + k, count - 1) for k in range(_LANES)]
        p = [positions[[3 * row + axis for row in rows]].to(np.float64) - frame[9 + axis] for axis in range(3)]
        x, y, z = (p[0] * frame[axis] + p[1] * frame[axis + 1] + p[2] * frame[axis + 2] for axis in (0, 3, 6))
        w = 1 / z
        # Heights are rounded, so that no edge is so nearly level that float32 cannot place it.
        height = ((half + focal * y * w) * 4096).apply("rint") * (1 / 4096)
        screen.set_columns([4 * row for row in rows], [half + focal * x * w, height, where(z >= near, w, -1), w])
        behind.value |= ~(z >= near)
    return behind.value.any()


@vector_kernel
def _near_window(screen: Memory, faces: Memory, order: Memory, window: Memory, sides: Memory, near: Memory) -> Value:
    """List those of `order` that do not lie wholly on one side of the window, and return their count."""
    outwards = constant([-1, -1, 1, 1], np.float64)
    limits, count = window.load(0, 4).to(np.float64) * outwards + 1, Variable(constant(0, np.int64))
    for vertex in loop(0, screen.shape[0]):
        beyond = screen.load(4 * vertex, 2)[[0, 1, 0, 1]] * outwards > limits
        sides[vertex] = beyond[[0, 1, 2, 3] * 2].view(np.uint8)
    for i in loop(0, order.shape[0]):
        near[count.value] = face = order[i]
        a, b, c = (sides[faces[3 * face.to(np.int64) + k]] for k in range(3))
        count.value += (a & b & c == 0).to(np.int64)
    return count.value


def _whole(value: Value, limit: Value) -> Value:
    """The whole part, kept within 0..limit whatever the value, NaN included."""
    value = where(value > 0, value, 0)
    return where(value < limit, value, limit).to(np.int32)


def _downwards(a: tuple[Value, Value], b: tuple[Value, Value]) -> tuple[tuple[Value, Value], ...]:
    swap = b[1] < a[1]
    return (where(swap, b[0], a[0]), minimum(a[1], b[1])), (where(swap, a[0], b[0]), maximum(a[1], b[1]))


def _set_up(batch: Rows, slot: Value, corners: list[list[Value]], size: Value, rate: Value, window: Memory) -> None:
    """Find the boxes, edges and depth planes of _LANES triangles. One that shows nowhere gets no columns."""
    (x0, y0, w0, _), (x1, y1, w1, _), (x2, y2, w2, _) = corners
    margin = 0.5 / rate.to(np.float64)  # from a pixel's border to its outermost sample
    leftmost, rightmost, highest, lowest = (
        pick(*c) for c in ((x0, x1, x2), (y0, y1, y2)) for pick in (minimum, maximum)
    )
    top, bottom = _whole(highest + margin - 1e-6, size), _whole(lowest + 1 - margin, size)
    left, right = _whole(leftmost + margin - 0.01, size), _whole(rightmost + 1.01 - margin, size)
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    shows = (top < bottom) & (left < right) & (abs(area) > 0) & (abs(area) < np.inf)
    shows &= (right > window[0]) & (bottom > window[1]) & (left < window[2]) & (top < window[3])
    shift = where(rate == 4, 1, 3).to(np.int32)  # from a row of pixels to its band
    band, across = top >> shift, right - left
    bands = where(shows, (bottom - 1 >> shift) + 1 - band, 0)
    # Far corners cost accuracy, so that only the spans of such a triangle are sure to hold what it covers.
    small = (across <= _SMALL) & (bands <= _SMALL) & ((across <= 8) | (rightmost - leftmost < 64)) | ~shows
    batch.put(slot, "column across band bands queued", (left, across, band, bands, where(small, bands, -1)))
    with when(shows.any()):
        bias = where(area > 0, _BACK_FACE, 1.0)
        w_x = ((w1 - w0) * (y2 - y0) - (w2 - w0) * (y1 - y0)) * (bias / area)
        w_y = ((w2 - w0) * (x1 - x0) - (w1 - w0) * (x2 - x0)) * (bias / area)
        w_origin = w0 * bias - w_x * x0 - w_y * y0
        # Every edge is followed downwards, so neighbours compute the same crossings and leave no cracks.
        a, b = _downwards((x0, y0), (x1, y1))
        b, (x2, y2) = _downwards(b, (x2, y2))
        (x0, y0), (x1, y1) = _downwards(a, b)
        long, upper, lower = (x2 - x0) / (y2 - y0), (x1 - x0) / (y1 - y0), (x2 - x1) / (y2 - y1)
        with when((~small).any()):
            batch.put(slot, "x0 y0 x1 y1 y2 long upper lower", (x0, y0, x1, y1, y2, long, upper, lower))
        rounded = {"left": left, "width": across, "w": w_origin + w_x * left.to(np.float64) + w_y * maximum(y0, 0.0)}
        rounded |= {"w_x": w_x, "w_y": w_y, "bottom": minimum(y2, size)}
        # An edge starts where it enters the image's rows, so that distant corners cost no accuracy in float32.
        for edge, x, y, slope in (("long", x0, y0, long), ("upper", x0, y0, upper), ("lower", x1, y1, lower)):
            entry = minimum(maximum(y, 0.0), size)
            rounded |= {f"{edge}_x": where(entry == y, x, x + (entry - y) * slope), f"{edge}_slope": slope}
            rounded["middle" if edge == "lower" else "top"] = entry
        batch.put(slot, " ".join(rounded), (value.to(np.float32) for value in rounded.values()))


def _crossings(batch: Rows, slot: Value, y: Value) -> tuple[Value, Value, Value]:
    """At samples' heights: where a triangle's two sides are, and what the height adds to its nearness.

    It covers the samples from one side up to the other. Above and below it, the sides are equal.
    """
    top, middle, bottom, w_y = batch.get(slot, "top middle bottom w_y")
    long_x, long, upper_x, upper, lower_x, lower = batch.get(
        slot, "long_x long_slope upper_x upper_slope lower_x lower_slope"
    )
    one = long_x + long * (y - top)
    other = where(y < middle, upper_x + upper * (y - top), lower_x + lower * (y - middle))
    return one, where((y >= top) & (y < bottom), other, one), w_y * (y - top)


def _span(batch: Rows, slot: Value, high: Value, low: Value, size: Value) -> tuple[Value, Value]:
    """The first and past the last column that a triangle reaches between two heights."""
    x0, y0, x1, y1, y2, long, upper, lower = batch.get(slot, "x0 y0 x1 y1 y2 long upper lower")
    high, low = maximum(high, y0), minimum(low, y2)
    xs = [x0 + (y - y0) * long for y in (high, low)]
    xs += [where(y < y1, x0 + (y - y0) * upper, where(y > y1, x1 + (y - y1) * lower, x1)) for y in (high, low)]
    xs.append(where((high < y1) & (y1 < low), x1, xs[0]))
    return _whole(minimum(*xs) + 0.1, size), _whole(maximum(*xs) + 0.9, size)


def _draw(
    keep: Callable[..., None],
    cost: int,
    screen: Memory,
    faces: Memory,
    order: Memory,
    names: Memory,
    rate: Value,
    window: Memory,
    nearness: Memory,
    triangles: Memory,
    counts: Memory,
    touched: Memory,
    allowed: Value,
) -> Value:
    """Draw `faces[order]` under their `names`. Returns how many more samples are allowed, and stops below 0."""
    size, height = touched.shape[1], where(rate == 4, 2, _LANES)
    across = where(rate == 4, constant(np.tile(SAMPLE_X, 2), np.float32), 0.5)
    down = constant(np.arange(_LANES) + 0.5, np.float32) / rate.to(np.float32)
    floats = Memory.table(np.arange(MAX_SIZE, dtype=np.float32))  # reading one is quicker than converting
    batch, budget, queued = Rows(_BATCH), Variable(allowed), Variable(constant(0, np.int64))
    room = _QUEUED + _SMALL
    bands, columns = Memory.scratch(room, np.int32), Memory.scratch((room + 1) * _SMALL, np.int32)
    by_band, by_sample = Rows(room), Rows(room * _LANES)

    def start_of(band: Value, x: Value) -> Value:
        return ((band >> 1) * size + x) * COLUMN + (band & 1) * _LANES

    def draw_column(w: Value, face: Value, at: Value) -> None:
        touched[at >> 4] = 1
        keep(w, face, at, nearness, triangles, counts)

    def draw_queued(start: Value) -> None:
        """Small triangles take three short loops, with no branch that depends on a triangle's shape.

        They find the columns that each sample of a band covers, as bits; list those columns; and draw them.
        """
        for i in loop(0, queued.value):
            slot, band = bands[i].to(np.int64) & (1 << _BAND_SHIFT) - 1, bands[i].to(np.int64) >> _BAND_SHIFT
            *sides, rise = _crossings(batch, slot, floats[band * height] + down)
            left, width, column, w, w_x = batch.get(slot, "left width column w w_x")
            ends = [maximum(where(x < width, x, width), 0.0) for x in (side - (left + across) for side in sides)]
            one, other = (constant(-1, np.int32) << end.apply("ceil").to(np.int32) for end in ends)
            by_sample.put(i * _LANES, "covered rise", (one ^ other, rise))
            by_band.put(i, "at face w w_x", (start_of(band, column.to(np.int64)), names[start + slot], w, w_x))
        found = Variable(constant(0, np.int64))
        for i in loop(0, queued.value):
            covered = fold(operator.or_, *by_sample.get(i * _LANES, "covered", _LANES)).to(np.int64)
            for array, x in product((nearness, triangles), (0, 1)):
                array.prefetch(by_band.get(i, "at")[0] + x * COLUMN)
            for half, byte in enumerate((covered & 255, covered >> 8)):
                columns[found.value] = Memory.table(SET_FIRST).load(8 * byte, 8) + (i * _SMALL + 8 * half).to(np.int32)
                found.value += byte.apply("ctpop")
        for n in loop(0, found.value):
            i, x = columns[n].to(np.int64) >> 4, columns[n].to(np.int64) & _SMALL - 1
            at, face, w, w_x = by_band.get(i, "at face w w_x")
            covered, rise = by_sample.get(i * _LANES, "covered rise", _LANES)
            inside = covered << (31 - x).to(np.int32) < 0
            draw_column(where(inside, w + w_x * (floats[x] + across) + rise, 0), face, at + x * COLUMN)
        budget.value -= (queued.value + found.value * cost) * _LANES
        queued.value = 0

    def draw_large(slot: Value, face: Value) -> None:
        left, w, w_x = batch.get(slot, "left w w_x")
        column, wide, top, count = (value.to(np.int64) for value in batch.get(slot, "column across band bands"))
        margin = 0.5 / rate.to(np.float64)
        for strip in loop(top >> 1, top + count + 1 >> 1):
            high, low = ((2 * (strip + k) * height).to(np.float64) for k in range(2))
            first, last = (x.to(np.int64) for x in _span(batch, slot, high + margin, low - margin, size.to(np.float64)))
            first, last = where(wide > 8, first, column), where(wide > 8, last, column + wide)
            budget.value -= COLUMN + maximum(last - first, 0) * COLUMN * cost
            halves = [_crossings(batch, slot, floats[(2 * strip + half) * height] + down) for half in range(2)]
            for pixel in loop(first, last):
                x = floats[pixel] + across
                for half, (one, other, rise) in enumerate(halves):
                    near = where((x >= one) ^ (x >= other), w + w_x * (x - left) + rise, 0)
                    draw_column(near, face, (strip * size + pixel) * COLUMN + half * _LANES)

    for start in loop(0, order.shape[0], _BATCH):
        count = where(budget.value < 0, 0, minimum(order.shape[0] - start, _BATCH))
        for slot in loop(0, count, _LANES):
            rows = [3 * order[start + minimum(slot + k, count - 1)].to(np.int64) for k in range(_LANES)]
            corners = [screen.columns([4 * faces[row + k].to(np.int64) for row in rows], 4) for k in range(3)]
            _set_up(batch, slot, corners, size.to(np.float64), rate, window)
        for slot in loop(0, count):
            coming = 3 * order[minimum(start + _BATCH + slot, order.shape[0] - 1)].to(np.int64)
            faces.prefetch(coming + 3 * _BATCH)
            for k in range(3):
                screen.prefetch(4 * faces[coming + k].to(np.int64))
            band, added = batch.get(slot, "band queued")
            steps = constant(np.arange(_SMALL) << _BAND_SHIFT, np.int32)
            bands[queued.value] = (band << _BAND_SHIFT | slot.to(np.int32)) + steps
            queued.value += maximum(added, 0).to(np.int64)
            with when((added < 0) | (slot == count - 1) | (queued.value >= _QUEUED)):
                draw_queued(start)
                with when((added < 0) & (budget.value >= 0)):
                    draw_large(slot, names[start + slot])
    return budget.value


def _keep_nearest(w: Value, face: Value, at: Value, nearness: Memory, triangles: Memory, counts: Memory) -> None:
    held, shown = nearness.load(at, _LANES), triangles.load(at, _LANES)
    wins = w > held * _AHEAD
    # A choice between floats would become a masked store, which is very slow on AMD's processors.
    nearness[at] = maximum(held.view(np.int32), where(wins, w, 0).view(np.int32)).view(np.float32)
    triangles[at] = where(wins, face, shown)


def _keep_in_layers(w: Value, face: Value, at: Value, nearness: Memory, triangles: Memory, counts: Memory) -> None:
    """Insert from the back. The layers stay sorted, and the farthest is dropped when they are full."""
    shows, stride = w > nearness.load(at, _LANES) * _BEHIND, counts.shape[0] * counts.shape[1]
    with when(shows.any()):
        held = counts.load(at, _LANES).to(np.int32)
        counts[at] = where(shows, minimum(held + 1, LAYERS), held).to(np.uint8)
        place = Variable(where(shows, held + 1, 0))
        for layer in loop(fold(maximum, place.value), 0, -1):
            here, ahead = at + layer * stride, at + (layer - 1) * stride
            waiting = place.value == layer.to(np.int32)
            moves = waiting & (w > nearness.load(ahead, _LANES) * _AHEAD) & (layer > 1)
            place.value -= moves.to(np.int32)
            with when(layer <= LAYERS):
                for array, new in ((nearness, w), (triangles, face)):
                    array[here] = where(moves, array.load(ahead, _LANES), where(waiting, new, array.load(here, _LANES)))


@vector_kernel
def _draw_opaque(*arguments: Any) -> Value:
    return _draw(_keep_nearest, 1, *arguments)


@vector_kernel
def _draw_translucent(*arguments: Any) -> Value:
    return _draw(_keep_in_layers, _LAYER_COST, *arguments)
