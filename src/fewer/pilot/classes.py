"""The pilot's steps for classes. They need no fit."""

from dataclasses import replace

import numpy as np

from fewer.data.class_folds import stretches_of
from fewer.data.dataset import Dataset
from fewer.errors import listed
from fewer.pilot.long_stretches import wandering_inputs
from fewer.pilot.splicing import spliced
from fewer.training.model import Model
from fewer.training.problem import Problem

# With this share of a usual class in stretches that folds cut, drift would flatter the errors.
_CUT = 0.3


def study_classes(problem: Problem, model: Model) -> Problem:
    data, rows = problem.data, np.flatnonzero(problem.data.labelled)
    labels, stretches = data.targets[rows].argmax(axis=1), np.full(len(data), -1)
    own = np.arange(len(rows)) if data.tabular else stretches_of(labels, data.wholes[rows])
    stretches[rows], notes = own, _on_scarce_classes(data, labels, own)
    fold = np.zeros(len(data), int)
    for k, (_, test) in enumerate(problem.plan.splits):
        fold[problem.rows(test)] = k
    cut = np.isin(own, own[1:][(np.diff(own) == 0) & (np.diff(fold[rows]) != 0)])
    if data.inputs and np.mean([cut[labels == k].mean() for k in np.unique(labels)]) > _CUT:
        doubted, proven = wandering_inputs(data, own)
        problem = replace(problem, doubted=doubted, proven=proven)
        if doubted:
            notes.append(
                f"Left out {listed(data.columns_of(doubted))}: with so few stretches of each "
                "class, a slow drift can't be told from a sign of the class. Record each class "
                "again in another order, or name an input that you trust with --keep."
            )
    else:
        # A stretch that folds cut may flatter the model, and there are enough others to judge by.
        problem = replace(problem, flattered=frozenset(own[cut].tolist()))
    problem = replace(problem, data=replace(data, stretches=stretches, notes=data.notes + notes))
    recordings = len(np.unique(data.wholes[rows]))
    changes = own[-1] + 1 - recordings  # within recordings
    if data.tabular or data.task.pools or data.horizon or not model.abilities.remembers:
        return problem
    return spliced(problem) if 2 * changes < recordings else problem


def _on_scarce_classes(data: Dataset, labels: np.ndarray, stretches: np.ndarray) -> list[str]:
    """What the error means for a class that was seen only once."""
    several = data.wholes[-1] > 0 and not data.tabular
    units = data.wholes[data.labelled] if several else stretches
    rowwise, unit = data.tabular or data.task.pools, "recording" if several else "stretch"
    names = [target.name for target in data.task.targets]
    if not (lone := [n for k, n in enumerate(names) if len(np.unique(units[labels == k])) == 1]):
        return []
    has = f"{listed(lone)} {'has' if len(lone) == 1 else 'each have'}"
    if rowwise:
        return [f"{has} a single example, so it counts as missed when held out. Add more."]
    return [
        f"{has} only one {unit}, so the error says how well one part of that {unit} is told "
        f"after learning from the others. A new {unit}, on another day or with another person or "
        "machine, will likely show more. Record each class at least twice."
    ]
