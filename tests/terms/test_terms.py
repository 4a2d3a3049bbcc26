import pickle

import naive
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from fewer import InputError, Term
from fewer.terms import Program

a, b = Term.of("a"), Term.of("b")
ROW_WISE = [
    Term.tanh,
    Term.log_square,
    abs,
    lambda t: t.clip(-1, 1).exp(),
    lambda t: abs(t).sqrt(),
    lambda t: abs(t).scaled(-1).log(),
    lambda t: t.scaled(0.5, -2),
    lambda t: t.scaled(-3),
    lambda t: t**2,
    lambda t: t**3,
    lambda t: abs(t).scaled(-1) ** -1,
    lambda t: t * b,
]
WINDOWED = [
    lambda t, view=view, rows=rows: view(t, rows)
    for view in (Term.lag, Term.mean, Term.sd, Term.smooth)
    for rows in (1, 3, 40)
]
WINDOWED += [Term.mean_so_far, lambda t: t.smooth(2.5), lambda t: t.ring(7.5, 20)]
WINDOWED += [lambda t: t.total(-3, 5), lambda t: t.relay(-0.31, 0.43)]


def composed(steps):
    def build(chosen):
        term = a
        for step in chosen:
            term = step(term)
        return term

    return st.lists(st.sampled_from(steps), max_size=3).map(build)


@given(st.lists(composed(ROW_WISE + WINDOWED), min_size=1, max_size=3), st.integers(1, 399))
def test_a_program_equals_its_terms_computed_naively(terms, cut):
    table = np.random.default_rng(cut).normal(size=(400, 2))
    starts = np.isin(np.arange(400), [0, 330])
    expected = np.vstack(
        [
            np.column_stack([naive.term(t, {"a": part[:, 0], "b": part[:, 1]}) for t in terms])
            for part in (table[:330], table[330:])
        ]
    )
    program = Program(terms, [a, b])
    tape = program.tape()
    halves = [
        program.run(table[rows], starts[rows], tape) for rows in np.split(np.arange(400), [cut])
    ]
    np.testing.assert_allclose(np.vstack(halves), expected, rtol=1e-6, atol=1e-6)


@given(composed(ROW_WISE))
def test_a_printed_term_evaluates_to_its_values(term):
    columns = dict(zip("ab", np.random.default_rng(0).uniform(-0.1, 0.1, (2, 20)), strict=True))
    clips = [node for node in term.nodes if node.op == "clip"]
    unclipped = all(np.abs(naive.term(node.args[0], columns)).max() <= 1 for node in clips)
    printed = eval(str(term), vars(np) | columns)
    assume(unclipped)
    np.testing.assert_allclose(printed, naive.term(term, columns), rtol=1e-5)


@given(composed(ROW_WISE + WINDOWED))
def test_a_term_survives_storage(term):
    assert Term.from_data(term.to_data()) == term == pickle.loads(pickle.dumps(term))


def test_a_moving_average_recovers_from_a_spike():
    values = Program([a.mean(2), a.sd(2)]).run(np.array([[1.0], [1e30], [1.0], [3.0]]))
    assert values[-1].tolist() == [2, 1]


def test_a_window_must_be_whole_and_positive():
    with pytest.raises(InputError, match="whole, positive"):
        a.lag(-1)
