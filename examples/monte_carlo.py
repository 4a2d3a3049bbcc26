"""How well does a group of inputs do, if each does only so well alone?

Repeats the Monte Carlo study in Amir Atiya's slides "Input Selection and Learning in Input
Space", and checks the Beta law behind `fewer.chance_error`.

    python examples/monte_carlo.py monte_carlo.png
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import fewer

ROWS = 20
TRIALS = 4000
ERRORS_ALONE = [0.95, 0.9, 0.8, 0.7, 0.6, 0.5]
GROUP_SIZES = [2, 3, 5, 10]


def group_errors(inputs, targets):
    """For each trial, the share of the target's sum of squares that least squares leaves."""
    bases = np.linalg.qr(inputs).Q
    return 1 - ((bases.mT @ targets) ** 2).sum(axis=(1, 2)) / (targets**2).sum(axis=(1, 2))


def unrelated(random, count):
    return random.normal(size=(TRIALS, ROWS, count)), random.normal(size=(TRIALS, ROWS, 1))


def with_error_alone(random, count, error):
    """Inputs that are random but for their angle to the target, which fixes their error alone."""
    noise, targets = unrelated(random, count)
    targets /= np.linalg.norm(targets, axis=1, keepdims=True)
    noise -= targets * (targets.mT @ noise)
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    return np.sqrt(1 - error) * targets + np.sqrt(error) * noise, targets


def plot_chance(axes, random):
    grid = np.linspace(0.005, 0.995, 200)
    for i, count in enumerate(GROUP_SIZES):
        errors = group_errors(*unrelated(random, count))
        axes.hist(errors, bins=50, range=(0, 1), density=True, color=f"C{i}", alpha=0.25)
        axes.plot(grid, fewer.chance_error(ROWS, count).pdf(grid), label=f"{count} inputs")
    axes.set(title="Unrelated inputs follow the Beta law", xlabel="error of the group")
    axes.set(ylabel="density")
    axes.legend(frameon=False)


def plot_groups(axes, random):
    print("error alone", *(f"{error:6.2f}" for error in ERRORS_ALONE))
    for i, count in enumerate(GROUP_SIZES):
        errors = np.array([group_errors(*with_error_alone(random, count, e)) for e in ERRORS_ALONE])
        low, high = np.quantile(errors, [0.1, 0.9], axis=1)
        axes.fill_between(ERRORS_ALONE, low, high, color=f"C{i}", alpha=0.2, linewidth=0)
        axes.plot(ERRORS_ALONE, errors.mean(axis=1), "o-", color=f"C{i}")
        print(f"{count:4} inputs", *(f"{mean:6.3f}" for mean in errors.mean(axis=1)))
    axes.set(title="Better alone means better together", xlabel="error of each input alone")
    axes.set(ylabel="error of the group (mean and middle 80%)", ylim=(0, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", nargs="?", default="monte_carlo.png")
    picture = parser.parse_args().picture
    random = np.random.default_rng(0)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_chance(left, random)
    plot_groups(right, random)
    figure.suptitle(f"Least squares on {ROWS} rows, {TRIALS:,} trials each")
    figure.savefig(picture, dpi=130)


if __name__ == "__main__":
    main()
