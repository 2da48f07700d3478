"""Bends a plane as little as it can while it holds to trusted values.

The bend at a pixel is a weighted sum of second differences in four directions. With equal weights
this is biharmonic inpainting; weights that follow an edge keep it sharp.
"""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Floats, kernel

# A stencil has these planes. The first four weigh the directions.
ACROSS, DOWN, FALLING, RISING, TENSION, CENTRE = range(6)
STENCIL_PLANES = 6
LEAST_STIFFNESS = np.float32(1e-6)


@kernel
def widen_stencil(cells: Floats, stencil: Floats) -> None:
    """Write (5, rows x columns) weights into `stencil`, (rows, 6, 2 x columns)."""
    rows, _, width = stencil.shape
    for y in range(rows):
        row = stencil[y]
        for plane in range(CENTRE):
            source, target = cells[plane, y * (width // 2) :], row[plane]
            for x in range(width // 2):
                target[2 * x] = target[2 * x + 1] = source[x]
        for x in range(width):
            total = row[ACROSS, x] + row[DOWN, x] + row[FALLING, x] + row[RISING, x]
            row[TENSION, x] = abs(row[TENSION, x])
            row[CENTRE, x] = total + total + row[TENSION, x]


@kernel
def step_sizes(stencil: Floats, trust: Floats) -> Floats:
    """Distrust over a Gershgorin bound on each pixel's stiffness, so that no step overshoots."""
    height, width = trust.shape
    loads = np.empty((3, 5, width), np.float32)
    steps = np.empty((height, width), np.float32)
    for y in range(-1, height):
        if y % 2 and y + 1 < height:
            row, load = stencil[(y + 1) // 2], loads[(y + 1) // 2 % 3]
            for x in range(width):
                load[4, x] = np.float32(4) * (
                    abs(row[0, x]) + abs(row[1, x]) + abs(row[2, x]) + abs(row[3, x])
                )
            for plane in range(4):
                for x in range(width):
                    load[plane, x] = abs(row[plane, x]) * load[4, x]
            for x in range(width):
                load[4, x] *= np.float32(0.5) * load[4, x] + row[TENSION, x]
        if 0 < y < height - 1:
            up, own, down = loads[(y - 1) // 2 % 3], loads[y // 2 % 3], loads[(y + 1) // 2 % 3]
            for x in range(width - 2):
                stiffness = LEAST_STIFFNESS + own[4, x + 1] + own[ACROSS, x] + own[ACROSS, x + 2]
                stiffness += up[FALLING, x] + up[DOWN, x + 1] + up[RISING, x + 2]
                stiffness += down[RISING, x] + down[DOWN, x + 1] + down[FALLING, x + 2]
                steps[y, x + 1] = (np.float32(1) - trust[y, x + 1]) / stiffness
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
def relax(
    plane: Floats, target: Floats, trust: Floats, stencil: Floats, steps: Floats, schedule: Floats
) -> None:
    """Improve `plane` in place, by one heavy-ball sweep per (rate, momentum) of `schedule`.

    A pixel with a trust of 1 that starts at its `target` stays there, as does the outermost ring.
    The sweeps follow each other two rows apart, so the frame passes through the cache once.
    """
    height, width = plane.shape
    sweeps = len(schedule)
    bends = np.zeros((sweeps, 3, width), np.float32)
    velocities = np.zeros((2 * sweeps, width), np.float32)
    force = np.empty(width, np.float32)
    for front in range(height + 2 * sweeps):
        for sweep in range(sweeps):
            y = front - 2 * sweep
            if not 0 <= y < height - 1:
                continue
            above, bend, below = (
                bends[sweep, (y + 2) % 3],
                bends[sweep, y % 3],
                bends[sweep, (y + 1) % 3],
            )
            if y < height - 2:
                _bend_row(stencil[(y + 1) // 2], plane[y:], below)
            else:
                for x in range(width):
                    below[x] = 0
            if y == 0:
                continue
            up, own, down = stencil[(y - 1) // 2], stencil[y // 2], stencil[(y + 1) // 2]
            for x in range(width - 2):
                force[x] = (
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
            rate = schedule[sweep, 0]
            momentum = schedule[sweep, 1] if sweep else np.float32(0)
            row, velocity = plane[y], velocities[y % (2 * sweeps)]
            for x in range(width - 2):
                pull = trust[y, x + 1] * (row[x + 1] - target[y, x + 1])
                velocity[x] = momentum * velocity[x] - rate * (steps[y, x + 1] * force[x] + pull)
                row[x + 1] += velocity[x]
