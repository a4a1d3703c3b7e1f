"""Other libraries' models. Each fits a `Problem` and gives (new rows, causes, DAYS)."""

import numpy as np

from benchmarks.listing_rows import DAYS, Problem
from waitlist.survival.hazards import incidence_from_hazards


def sksurv_cox(problem: Problem, seed: int) -> np.ndarray:
    """`CoxPHSurvivalAnalysis` for each cause, unpenalised, on standardised features."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    x, x_new = _standardised(problem)
    return _per_cause(CoxPHSurvivalAnalysis(), x, problem.days, problem.cause, x_new)


def sksurv_forest(problem: Problem, seed: int) -> np.ndarray:
    """`RandomSurvivalForest` for each cause: 100 trees, leaves of 15, 50 time points."""
    from sksurv.ensemble import RandomSurvivalForest

    points = np.union1d(np.quantile(problem.days, np.linspace(0, 1, 47)[1:]), DAYS)
    days = points[np.searchsorted(points, problem.days)]
    forest = RandomSurvivalForest(100, min_samples_leaf=15, n_jobs=-1, random_state=seed)
    return _per_cause(forest, problem.x, days, problem.cause, problem.x_new)


def comprisk_forest(problem: Problem, seed: int) -> np.ndarray:
    """`CompetingRiskForest`: 100 trees, leaves of 15."""
    from comprisk import CompetingRiskForest

    forest = CompetingRiskForest(100, min_samples_leaf=15, random_state=seed)
    forest.fit(problem.x, problem.days, problem.cause)
    return forest.predict_cif(problem.x_new, np.array(DAYS))


def pycox_deephit(problem: Problem, seed: int) -> np.ndarray:
    """The network, optimiser and early stopping of pycox's competing-risks example.

    Two changes make it much more accurate. It has the bins of our DeepHit, as the example's ten
    equal ones could not forecast 30 days; and `alpha=1`, which drops the ranking loss.
    """
    import torch
    import torchtuples as tt
    from pycox.models import DeepHit
    from pycox.preprocessing.label_transforms import LabTransDiscreteTime

    from waitlist_adapters.models.backend import widening_edges

    class Network(torch.nn.Module):
        def __init__(self, terms: int, causes: int, bins: int) -> None:
            super().__init__()
            self.shared = tt.practical.MLPVanilla(terms, [64], 64, True, 0.1)
            self.specific = torch.nn.ModuleList(
                tt.practical.MLPVanilla(64, [32], bins, True, 0.1) for _ in range(causes)
            )

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            shared = self.shared(x)
            return torch.stack([network(shared) for network in self.specific], dim=1)

    torch.manual_seed(seed)
    x, x_new = (rows.astype(np.float32) for rows in _standardised(problem))
    cuts = widening_edges(problem.days.max())
    bins, seen = LabTransDiscreteTime(cuts).transform(problem.days, problem.cause > 0)
    cause = np.where(seen, problem.cause, 0).astype(np.int64)
    held = problem.held_out(seed)

    network = Network(x.shape[1], int(cause.max()), len(cuts))
    optimiser = tt.optim.AdamWR(lr=0.01, decoupled_weight_decay=0.01, cycle_eta_multiplier=0.8)
    model = DeepHit(network, optimiser, alpha=1.0, sigma=0.1, duration_index=cuts)
    model.fit(
        x[~held],
        (bins[~held], cause[~held]),
        batch_size=256,
        epochs=512,
        callbacks=[tt.callbacks.EarlyStoppingCycle()],
        verbose=False,
        val_data=(x[held], (bins[held], cause[held])),
    )
    return model.predict_cif(x_new).transpose(2, 0, 1)[..., np.searchsorted(cuts, DAYS)]


def boosted_hazards(problem: Problem, seed: int) -> np.ndarray:
    """scikit-learn's gradient boosting of each cause's hazard in the four spans between `DAYS`."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    edges, held = np.array([0, *DAYS]), problem.held_out(seed)
    row, span = np.nonzero(problem.days[:, None] > edges[:-1])
    exposure = ((problem.days[row] - edges[span]) / np.diff(edges)[span]).clip(max=1)
    x, held = np.column_stack([problem.x[row], span]), held[row]
    hazards = []
    for of in range(1, problem.cause.max() + 1):
        rate = ((problem.cause[row] == of) & (problem.days[row] <= edges[span + 1])) / exposure
        trees = HistGradientBoostingRegressor(
            loss="poisson",
            learning_rate=0.08,
            max_iter=500,
            max_leaf_nodes=12,
            min_samples_leaf=1000,
            max_features=0.3,
            early_stopping=True,
            random_state=seed,
        )
        validation = {"X_val": x[held], "y_val": rate[held], "sample_weight_val": exposure[held]}
        trees.fit(x[~held], rate[~held], exposure[~held], **validation)
        new = [np.insert(problem.x_new, x.shape[1] - 1, k, axis=1) for k in range(len(DAYS))]
        hazards.append([trees.predict(each) for each in new])
    return incidence_from_hazards(np.transpose(hazards, (2, 0, 1)), edges, np.array(DAYS))


def _standardised(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    mean, scale = problem.x.mean(axis=0), problem.x.std(axis=0)
    return (problem.x - mean) / scale, (problem.x_new - mean) / scale


def _per_cause(model, x, days, cause, x_new) -> np.ndarray:
    """Fit a scikit-survival model to each cause, and join them by the product-limit formula."""
    from sksurv.util import Surv

    cumulative = []
    for of in range(1, cause.max() + 1):
        model.fit(x, Surv.from_arrays(cause == of, days))
        steps = np.searchsorted(model.unique_times_, DAYS, side="right")
        hazard = model.predict_cumulative_hazard_function(x_new, return_array=True)
        cumulative.append(hazard[:, : steps[-1]])
    hazards = np.diff(np.stack(cumulative, axis=1), prepend=0)
    hazards /= np.maximum(hazards.sum(axis=1, keepdims=True), 1)
    waiting = np.cumprod(1 - hazards.sum(axis=1, keepdims=True), axis=2)
    waiting = np.pad(waiting[..., :-1], [(0, 0), (0, 0), (1, 0)], constant_values=1)
    return np.cumsum(waiting * hazards, axis=2)[..., steps - 1]
