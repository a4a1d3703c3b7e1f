"""The default model."""

import attrs
import numpy as np

from waitlist.domain.table import factorize
from waitlist_adapters.models.default import network
from waitlist_adapters.models.default.additive import Additive, Kind
from waitlist_adapters.models.default.basis import Basis, products
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.predictor import Predictor

ROUNDS = 2
PAIRS = 6
Z = 3.0
NET = 1
FLOOR = 0.1
POWER = 0.5
INDEX = 1.0
ANCHOR = 0.16


def fit(data, settings):
    rng = np.random.default_rng(data.seed)
    intervals, basis = Intervals.of(data), Basis.fit(data.x)
    evened = basis.evened(data.x).astype(np.float32)
    columns = basis.columns(evened)
    terms = data.terms
    group = factorize((t.feature, t.kind if t.level is None else "") for t in terms)[0]
    sizes = np.bincount(group)[group] if len(group) else group
    kind = np.where(sizes > 2, Kind.LEVEL, Kind.LINE)
    models = []
    for cause in range(1, data.causes + 1):
        model = Additive.start(intervals, data.patient, cause)
        anchor = np.array([t.name == "severity" for t in terms], bool)
        model.extend(
            group,
            np.where(anchor & (cause < 3), Kind.FIXED, kind),
            anchor * (cause == 1) * ANCHOR * np.array([t.scale for t in terms]),
        )
        model.extend(basis.bent, np.full(len(basis.bent), Kind.BEND))
        model.improve(columns, 5)
        models.append(model)
    T = columns[: len(terms)]
    for _ in range(ROUNDS):
        new = []
        S = T * T
        for m in models:
            z = ((T * m.residual) @ T.T) ** 2 / (
                (S * np.maximum(m.information * m.repetition, 0) + S * m.residual**2 * m.repetition)
                @ S.T
                / 2
                + 1e-3
            )
            z = np.triu(z * (group[:, None] != group), 1)
            z[tuple(basis.pairs.T)] = 0
            top = np.argsort(-z, axis=None)[:PAIRS]
            new += [t for t in top if z.flat[t] > Z**2]
        if not new:
            break
        pairs = np.column_stack(np.divmod(np.unique(new), len(terms)))
        basis = attrs.evolve(basis, pairs=np.vstack([basis.pairs, pairs]))
        columns = np.vstack([columns, products(T, pairs)])
        for m in models:
            m.extend(np.arange(len(pairs)), np.full(len(pairs), Kind.PRODUCT))
            m.improve(columns, 2)
    for m in models:
        m.improve(columns, 4)
    baseline, link, coefficients = (
        np.array(p)[None] for p in zip(*(m.parts(m.values) for m in models))
    )
    index = coefficients[0].astype(np.float32) @ columns
    share = np.array([m.events.sum() for m in models])
    share = share / share.sum()
    effect = share @ coefficients[0] ** 2
    total = effect[: len(terms)].copy()
    np.add.at(total, basis.bent, effect[len(terms) : len(terms) + len(basis.bent)] * 0.3)
    for side in basis.pairs.T:
        np.add.at(total, side, effect[len(effect) - len(side) :])
    total = (np.bincount(group, total) / np.bincount(group))[group] if len(group) else total
    relevance = np.r_[
        np.maximum((total**0.5 / 0.3) ** POWER, FLOOR).clip(0, 1),
        INDEX * np.sqrt(share / share.max()),
    ]
    p = Predictor(basis, intervals.edges, baseline, link, coefficients, relevance, [])
    layers = []
    if NET and data.patient.max() > 20:
        layers = network.train(
            p.inputs(evened, index).astype(np.float32),
            p.log_hazard(index, 0).clip(-40, 6),
            intervals,
            data.patient,
            rng,
        )
    return {
        **attrs.asdict(basis, recurse=False),
        "edges": intervals.edges,
        "baseline": baseline,
        "link": link,
        "coefficients": coefficients,
        "relevance": relevance,
        **{f"layer{i}": l for i, l in enumerate(layers)},
    }


def load(a):
    return Predictor(
        Basis(a["curved"], a["evening"], a["straight"], a["pairs"]),
        a["edges"],
        a["baseline"],
        a["link"],
        a["coefficients"],
        a["relevance"],
        [a[k].astype(float) for k in sorted(a) if k.startswith("layer")],
    )
