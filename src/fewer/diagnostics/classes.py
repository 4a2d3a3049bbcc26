"""The steps before the search, for classes. They need no fit."""

from dataclasses import replace

import numpy as np

from fewer.data.class_folds import stretches_of
from fewer.data.dataset import Subset
from fewer.diagnostics.few_stretches import is_one_run, wandering_inputs
from fewer.diagnostics.splicing import spliced
from fewer.errors import listed
from fewer.training.model import Model
from fewer.training.problem import Problem

# With this share of a usual class in stretches that folds cut, drift could pass for a sign.
_CUT = 0.3
_FEW = 3  # stretches for each class: with fewer, a drift may follow the classes by luck
_EARLY = (0.1, 0.2, 0.3)  # of a recording, before its end


def diagnose_classes(problem: Problem, model: Model) -> Problem:
    data, rows = problem.data, np.flatnonzero(problem.data.labelled)
    labels, recordings = data.targets[rows].argmax(axis=1), data.wholes[rows]
    stretches = np.arange(len(rows)) if data.tabular else stretches_of(labels, recordings)
    notes = _on_scarce_classes(problem, labels, stretches)
    problem = replace(problem, data=replace(data, notes=data.notes + notes))
    if data.tabular or not data.inputs:
        return problem
    problem, recorded = replace(problem, confounded=_confounded(problem)), len(set(recordings))
    changes = stretches[-1] + 1 - recorded  # within recordings
    if data.task.pools:
        return _with_early_labels(problem)
    if data.horizon or not model.abilities.remembers:
        return problem
    # Where most recordings never change class, a model would learn that classes never do.
    return spliced(problem) if 2 * changes < recorded else problem


def _with_early_labels(problem: Problem) -> Problem:
    """Most of a recording is a further example of its class, for training and for the search."""
    data, folds, ends = problem.data, problem.folds, np.flatnonzero(problem.data.labelled)
    bearers = np.arange(len(data))
    for share in _EARLY:
        bearers[ends - (share * data.ages[ends]).astype(int)] = ends
    data = replace(data, targets=data.targets[bearers])
    return replace(problem, data=data, folds=replace(folds, cell=folds.cell[bearers]))


def _confounded(problem: Problem) -> Subset:
    """Where the classes have few stretches, the inputs whose drift could pass for a sign."""
    data, fold = problem.data, problem.fold_of_rows(problem.plan)
    # The row whose label counts for each: itself or, with a class per recording, the last.
    bearers = np.flatnonzero(data.ends)[data.recordings]
    bearers = bearers if data.task.pools else np.arange(len(data))
    rows = np.flatnonzero(data.labelled[bearers])
    labels, fold = data.targets[bearers[rows]].argmax(axis=1), fold[bearers[rows]]

    def cut(runs: np.ndarray) -> np.ndarray:
        return _in_cut_stretch(stretches_of(labels, runs), fold)

    def is_much(mask: np.ndarray) -> bool:
        return bool(np.mean([mask[labels == k].mean() for k in np.unique(labels)]) > _CUT)

    runs = data.wholes[rows]
    if is_much(cut(0 * runs)) and is_one_run(data, rows, labels):
        runs = 0 * runs
    count = stretches_of(labels, runs)[-1] + 1
    if is_much(cut(runs)) or count < _FEW * len(data.task.targets):
        return wandering_inputs(data, rows, labels, runs)
    return frozenset()


def _in_cut_stretch(stretches: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Which rows lie in a stretch that is in several folds."""
    return np.isin(stretches, stretches[1:][(np.diff(stretches) == 0) & (np.diff(fold) != 0)])


def _on_scarce_classes(problem: Problem, labels: np.ndarray, stretches: np.ndarray) -> list[str]:
    """What the error means for classes that can't be held out whole."""
    data = problem.data
    names = np.array([target.name for target in data.task.targets])
    if data.tabular or data.task.pools:
        lone = names[np.bincount(labels, minlength=len(names)) == 1].tolist()
        note = f"One example can't be both learnt from and checked. Add more of {listed(lone)}."
        return [note] * bool(lone)
    cut = _in_cut_stretch(stretches, problem.fold_of_rows(problem.plan)[data.labelled])
    recordings, lone, few = data.wholes[data.labelled], [], []
    for k, name in enumerate(names.tolist()):
        if len(np.unique(recordings[labels == k])) == 1 and data.wholes[-1] > 0:
            lone.append(name)
        elif 2 * np.sum(cut[labels == k]) > np.sum(labels == k):
            few.append(name)
    kinds = (lone, "only one recording", "recording"), (few, "only a few stretches", "stretch")
    return [
        f"{listed(scarce)} {'has' if len(scarce) == 1 else 'each have'} {little}, so the error "
        f"says how well one part of a {unit} is told after learning from its other parts. A new "
        f"{unit}, on another day or with another person or machine, may show far more. Record each "
        "class again."
        for scarce, little, unit in kinds
        if scarce
    ]
