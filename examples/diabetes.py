"""Which of ten measurements predict the progress of diabetes? Several models and searches answer.

The data is that of Efron, Hastie, Johnstone and Tibshirani (2004), which scikit-learn ships.
"""

from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor

import fewer

PAIRINGS = [
    ("auto", "guided"),
    ("linear", "exact"),
    ("dictionary", "guided"),
    (ExtraTreesRegressor(10, min_samples_leaf=5), "guided"),
]


def main() -> None:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    for model, search in PAIRINGS:
        found = fewer.Selector(model, search, tabular=True).fit(X, y).selection_
        print(f"{found.model}, {search}: keep {', '.join(found.kept)}")
        print(f"  expected error {found.expected_error:.3f}; the mean's {found.baseline_error:.3f}")
        if found.formula:
            print(f"  {found.formula}")


if __name__ == "__main__":
    main()
