"""Small networks that learn what the additive models miss, trained side by side in numpy."""

import numpy as np

from waitlist.domain.table import Column, Ints
from waitlist_adapters.models.default.intervals import TIME_SHAPES, Intervals

MEMBERS = 5
WIDTH = 32
DEPTH = 2
BATCH = 256
RATE = 0.01
DECAY = 0.1
STEPS = 600
EPOCHS = 12
CHECKS = 6
EMA = 0.03
L1 = 0.0
INIT = 1.0
BOOST = 1.0
VERBOSE = 0


def forward(layers: list[Column], inputs: Column) -> list[Column]:
    """Each layer's output, as (members, rows, units). A layer's last row is its bias."""
    outputs = [inputs]
    for depth, layer in enumerate(layers, 1):
        output = outputs[-1] @ layer[:, :-1]
        output += layer[:, -1:]
        outputs.append(output if depth == len(layers) else np.maximum(output, 0, out=output))
    return outputs


def train(inputs, offset, intervals: Intervals, patient: Ints, rng):
    rows, causes, count = offset.shape
    expected = (np.exp(offset) * intervals.exposure.T[:, None]).reshape(rows, -1).astype(np.float32)
    spread = np.kron(np.eye(causes), intervals.shapes * np.array([[1], [0.5], [0.25]])).astype(
        np.float32
    )
    events = np.zeros((rows, causes * count), np.float32)
    events[np.arange(rows), (intervals.cause - 1).clip(0) * count + intervals.last] = (
        intervals.event
    )
    seen = events @ spread.T
    fold = (rng.permutation(patient.max() + 1) % MEMBERS)[patient]
    sizes = [inputs.shape[1], *[WIDTH] * DEPTH, causes * TIME_SHAPES]
    shapes = [(MEMBERS, a + 1, b) for a, b in zip(sizes, sizes[1:])]
    cuts = np.cumsum([np.prod(s) for s in shapes])

    def views(flat):
        return [p.reshape(s) for p, s in zip(np.split(flat, cuts[:-1]), shapes)]

    flat, grad, first, second = np.zeros((4, cuts[-1]), np.float32)
    layers, grads = views(flat), views(grad)
    for d, layer in enumerate(layers[:-1]):
        fan = (inputs[:2000] ** 2).mean(0).sum() + 1e-6 if d == 0 else WIDTH / 2
        layer[:] = rng.normal(0, INIT * fan**-0.5, layer.shape)
    mean = flat.copy()
    batch = BATCH if rows > 4000 else BATCH // 4
    steps = int(min(STEPS * max(1, rows / 17551) ** 0.5, max(60, EPOCHS * rows / batch)))
    picks = np.stack(
        [
            np.resize(
                np.concatenate(
                    [
                        rng.permutation(np.flatnonzero(fold != m))
                        for _ in range(2 + steps * batch // rows * 2)
                    ]
                ),
                steps * batch,
            )
            for m in range(MEMBERS)
        ]
    ).reshape(MEMBERS, steps, batch)
    held = [np.flatnonzero(fold == m) for m in range(MEMBERS)]
    held = [(inputs[h], expected[h], seen[h]) for h in held]
    scales = np.array([0, 0.25, 0.5, 0.75, 1.0], np.float32)

    def losses(ls, scales):
        out = np.zeros((len(scales), causes))
        for m, (x, e, s) in enumerate(held):
            o = forward([l[m : m + 1] for l in ls], x)[-1][0]
            z = (o @ spread).clip(-8, 8)
            hit = (o * s).sum(0).reshape(causes, -1).sum(1)
            for i, a in enumerate(scales):
                out[i] += (
                    np.einsum("ij,ij->j", np.exp(a * z), e).reshape(causes, -1).sum(1) - a * hit
                )
        return out

    best, kept = np.inf, mean.copy()
    back = np.ascontiguousarray(spread.T)
    ones = np.ones((1, 1, batch), np.float32)
    trace = []
    for step in range(1, steps + 1):
        pick = picks[:, step - 1]
        outs = forward(layers, inputs.take(pick, 0))
        z = outs[-1] @ spread
        np.minimum(z, 4, out=z)
        np.exp(z, out=z)
        z *= expected.take(pick, 0)
        delta = z @ back - seen.take(pick, 0)
        for d in reversed(range(len(layers))):
            np.matmul(outs[d].mT, delta, out=grads[d][:, :-1])
            np.matmul(ones, delta, out=grads[d][:, -1:])
            if d:
                delta = delta @ np.ascontiguousarray(layers[d][:, :-1].mT)
                delta *= outs[d] > 0
        first += 0.1 * (grad - first)
        second += 0.01 * (grad * grad - second)
        flat *= 1 - RATE * DECAY
        flat -= (
            (RATE * min(1, step / 20) * (1 - 0.99**step) ** 0.5) * first / (np.sqrt(second) + 1e-6)
        )
        if L1:
            w = layers[0][:, :-1]
            w *= np.maximum(0, 1 - RATE * L1 / (np.sqrt((w * w).mean(2, keepdims=True)) + 1e-9))
        mean += max(EMA * 600 / max(steps, 100), 1 / step) * (flat - mean)
        if step % (steps // CHECKS) == 0:
            loss = losses(views(mean), scales[[3]]).sum()
            trace.append(loss)
            if loss < best:
                best, kept = loss, mean.copy()
            elif len(trace) - np.argmin(trace) > 2:
                break
    layers = views(kept)
    table = losses(layers, scales)
    scale = scales[table.argmin(0)] * BOOST
    if VERBOSE:
        print(
            steps,
            np.round(np.array(trace) - table[0].sum()),
            scale,
            (table.min(0) - table[0]).round(),
        )
    last = layers[-1] @ spread * np.repeat(scale, count)
    return [*layers[:-1], last]
