"""Bends a plane as little as it can while trusted pixels hold still.

The bend at a pixel is a weighted sum of second differences in four directions. With equal weights
this is biharmonic inpainting; weights that follow an edge keep it sharp.
"""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel, zeros

# A stencil has these planes. The first four weigh the directions.
ACROSS, DOWN, FALLING, RISING, TENSION, CENTRE = range(6)
STENCIL_PLANES = 6
LEAST_STIFFNESS = np.float32(1e-6)


@kernel
def widen_stencil(cells: Floats, stencil: Floats) -> None:
    """Write (5, rows x columns) weights of cells into `stencil`, (rows, 6, pixels across)."""
    rows, _, width = stencil.shape
    columns = cells.shape[1] // rows
    for y in range(rows):
        row = stencil[y]
        for plane in range(CENTRE):
            source, target = cells[plane, y * columns :], row[plane]
            if width == 2 * columns:
                for x in range(columns):
                    target[2 * x] = target[2 * x + 1] = source[x]
            else:
                for x in range(columns):
                    target[4 * x] = target[4 * x + 1] = target[4 * x + 2] = target[4 * x + 3] = (
                        source[x]
                    )
        for x in range(width):
            total = row[ACROSS, x] + row[DOWN, x] + row[FALLING, x] + row[RISING, x]
            row[TENSION, x] = abs(row[TENSION, x])
            row[CENTRE, x] = total + total + row[TENSION, x]


@kernel
def _step_sizes(stencil: Floats, trust: Floats, loads: Floats, steps: Floats) -> None:
    height, width = trust.shape
    side = height // len(stencil)
    for y in range(-1, height - 1):
        if (y + 1) % side == 0:
            row, load = stencil[(y + 1) // side], loads[(y + 1) // side % 3]
            for x in range(width):
                load[4, x] = np.float32(4) * (
                    abs(row[0, x]) + abs(row[1, x]) + abs(row[2, x]) + abs(row[3, x])
                )
            for plane in range(4):
                for x in range(width):
                    load[plane, x] = abs(row[plane, x]) * load[4, x]
            for x in range(width):
                load[4, x] *= np.float32(0.5) * load[4, x] + row[TENSION, x]
        if y > 0:
            up, own = loads[(y - 1) // side % 3], loads[y // side % 3]
            down = loads[(y + 1) // side % 3]
            for x in range(width - 2):
                stiffness = LEAST_STIFFNESS + own[4, x + 1] + own[ACROSS, x] + own[ACROSS, x + 2]
                stiffness += up[FALLING, x] + up[DOWN, x + 1] + up[RISING, x + 2]
                stiffness += down[RISING, x] + down[DOWN, x + 1] + down[FALLING, x + 2]
                steps[y, x + 1] = (np.float32(1) - trust[y, x + 1]) / stiffness


def step_sizes(stencil: Floats, trust: Floats) -> Floats:
    """Distrust over a Gershgorin bound on each pixel's stiffness, so that no step overshoots."""
    steps = empty(*trust.shape)
    _step_sizes(stencil, trust, empty(3, 5, trust.shape[1]), steps)
    return steps


@kernel
def _bend_row(weights: Floats, rows: Floats, bend: Floats) -> None:
    """The bend along the middle one of three `rows`."""
    for x in range(len(bend) - 2):
        twice = rows[1, x + 1] + rows[1, x + 1]
        bend[x + 1] = (
            weights[ACROSS, x + 1] * (rows[1, x] + rows[1, x + 2] - twice)
            + weights[DOWN, x + 1] * (rows[0, x + 1] + rows[2, x + 1] - twice)
            + weights[FALLING, x + 1] * (rows[0, x] + rows[2, x + 2] - twice)
            + weights[RISING, x + 1] * (rows[0, x + 2] + rows[2, x] - twice)
        )


@kernel
def _sweep(
    plane: Floats, stencil: Floats, steps: Floats, schedule: Floats, bends: Floats, speeds: Floats
) -> None:
    """The sweeps follow each other two rows apart, so the frame passes through the cache once."""
    height, width = plane.shape
    side = height // len(stencil)
    for front in range(height + len(speeds)):
        for sweep in range(len(schedule)):
            y = front - 2 * sweep
            if not 0 <= y < height - 1:
                continue
            ring = bends[sweep]
            above, bend, below = ring[(y + 2) % 3], ring[y % 3], ring[(y + 1) % 3]
            down = stencil[(y + 1) // side]
            if y < height - 2:
                _bend_row(down, plane[y:], below)
            else:
                for x in range(width):
                    below[x] = 0
            if y == 0:
                continue
            up, own = stencil[(y - 1) // side], stencil[y // side]
            rate = schedule[sweep, 0]
            momentum = schedule[sweep, 1] if sweep else np.float32(0)
            row, step, speed = plane[y, 1:], steps[y, 1:], speeds[y % len(speeds)]
            for x in range(width - 2):
                force = (
                    own[ACROSS, x] * bend[x]
                    - own[CENTRE, x + 1] * bend[x + 1]
                    + own[ACROSS, x + 2] * bend[x + 2]
                    + up[FALLING, x] * above[x]
                    + up[DOWN, x + 1] * above[x + 1]
                    + up[RISING, x + 2] * above[x + 2]
                    + down[RISING, x] * below[x]
                    + down[DOWN, x + 1] * below[x + 1]
                    + down[FALLING, x + 2] * below[x + 2]
                )
                speed[x] = momentum * speed[x] - rate * step[x] * force
            for x in range(width - 2):
                row[x] += speed[x]


def relax(plane: Floats, stencil: Floats, steps: Floats, schedule: Floats) -> None:
    """Improve `plane` in place, by one heavy-ball sweep per (rate, momentum) of `schedule`.

    The outermost ring of pixels stays as it is.
    """
    sweeps, width = len(schedule), plane.shape[1]
    _sweep(plane, stencil, steps, schedule, zeros(sweeps, 3, width), zeros(2 * sweeps, width))
