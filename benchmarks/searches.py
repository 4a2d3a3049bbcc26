"""The linear model's forward and exact searches, beside their peers, on one thread.

python benchmarks/searches.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from abess import LinearRegression as Abess
from fastcan import FastCan
from mlxtend.feature_selection import SequentialFeatureSelector as Mlxtend
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, OrthogonalMatchingPursuit
from threadpoolctl import threadpool_limits
from timing import best_time

import fewer


def planted(rows: int, inputs: int, terms: int, shared: float = 0.3) -> tuple[np.ndarray, ...]:
    """Each two inputs correlate by `shared`, and the first `terms` make the target."""
    random = np.random.default_rng(0)
    X = np.sqrt(1 - shared) * random.normal(size=(rows, inputs))
    X += np.sqrt(shared) * random.normal(size=(rows, 1))
    return X, X[:, :terms] @ random.uniform(0.5, 1, terms) + random.normal(size=rows)


def forward(rows: int, inputs: int, terms: int, peers: dict, repeats: int) -> None:
    X, y = planted(rows, inputs, terms)
    selector = fewer.Selector("linear", "forward", max_inputs=terms, nested=False, n_jobs=1)
    ours = best_time(lambda: selector.fit(X, y), 5)
    found = selector.get_support()[:terms].sum()
    print(f"{rows:,} x {inputs:,}: fewer {ours:.3f} s, finding {found} of {terms}")
    for name, peer in peers.items():
        seconds = best_time(lambda peer=peer: peer.fit(X, y), repeats)
        print(f"  {name}: {seconds:.3f} s, {seconds / ours:.1f}x")


def exact(name: str, X: np.ndarray, y: np.ndarray) -> None:
    selectors = [fewer.Selector(search="exact", tabular=True, nested=n) for n in (False, True)]
    alone, nested = (best_time(lambda own=own: own.fit(X, y), 2) for own in selectors)
    print(f"exact, {name}: {alone:.2f} s; with outer folds {nested:.2f} s")


def main(data: Path) -> None:
    fast = {
        "OMP": OrthogonalMatchingPursuit(n_nonzero_coefs=20),
        "OMP without a Gram matrix": OrthogonalMatchingPursuit(
            n_nonzero_coefs=20, precompute=False
        ),
        "abess": Abess(support_size=20),
        "fastcan": FastCan(20, verbose=0),
    }
    forward(20_000, 1000, 20, fast, repeats=3)
    sequential = {
        "scikit-learn": SequentialFeatureSelector(
            LinearRegression(), n_features_to_select=10, cv=4
        ),
        "mlxtend": Mlxtend(LinearRegression(), k_features=10, cv=4),
    }
    forward(5000, 100, 10, sequential, repeats=1)
    hitters = pd.read_csv(data / "raw" / "Hitters.csv")
    exact("Hitters", hitters.drop(columns="Salary"), hitters.Salary)
    for terms in 0, 10, 30:
        exact(f"30 inputs that correlate by 0.7, {terms} true", *planted(1000, 30, terms, 0.7))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
