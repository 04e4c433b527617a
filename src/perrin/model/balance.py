"""The conditions under which an equation's terms are alike, in size or in dimension.

Products add logarithms of sizes just as they add dimensions, and the terms of a sum must match in
both. So one walk over the equation gives linear conditions that serve for either.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np
import symengine as se

from perrin.arrays import Floats
from perrin.model.equation import Model
from perrin.model.symbols import Expr, evaluate, terms

type Form = dict[Hashable, float]
"""A sum of multiples of logarithms, by what each is the logarithm of."""


class Target(NamedTuple):
    """The size of a state's "force", "noise" or "jump", or a "rate"; `number` says whose."""

    kind: str
    number: int


def conditions(
    model: Model, is_known: Callable[[Expr], bool], exponents: Mapping[Expr, float]
) -> list[Form]:
    """Forms that vanish when every term is as large as its target and every argument is near 1."""
    found: list[Form] = []

    def size(expression: Expr) -> Form:
        if is_known(expression) or not expression.args:
            return {expression: 1.0}
        if expression.is_Mul:
            return _combined(*((size(factor), 1.0) for factor in expression.args))
        if expression.is_Add:
            known = sum(term for term in expression.args if is_known(term))
            others = [term for term in expression.args if not is_known(term)]
            first, *rest = [known, *others] if known != 0 and is_known(known) else expression.args
            form = size(first)
            for term in rest:
                require(term, form)
            return form
        if expression.is_Pow and expression.args[0] != se.E:
            return _combined((size(expression.args[0]), evaluate(expression.args[1], exponents)))
        if isinstance(expression, se.Abs):
            return size(expression.args[0])
        if isinstance(expression, se.sign):
            size(expression.args[0])
        else:
            for term in terms(expression.args[-1]):
                require(term, {})
        return {}

    def require(expression: Expr, target: Form) -> None:
        found.append(_combined((size(expression), 1.0), (target, -1.0)))

    for index, (drift, noise) in enumerate(zip(model.drift, model.noise, strict=True)):
        for term in terms(drift):
            require(term, {Target("force", index): 1.0})
        require(noise, {Target("noise", index): 1.0})
    for number, kick in enumerate(model.kicks):
        require(kick.size, {Target("stable" if kick.is_stable else "jump", number): 1.0})
        require(kick.law, {} if kick.is_stable else {Target("rate", number): 1.0})
        require(kick.mean, {})
    return found


def as_matrices(forms: list[Form], unknowns: list[Expr]) -> tuple[Floats, Floats, list[Hashable]]:
    """A, B and the knowns, such that A @ unknowns = B @ knowns. Forms with no unknown drop out."""
    forms = [form for form in forms if any(form.get(unknown) for unknown in unknowns)]
    # A set, since SymEngine imports all of SymPy to compare a symbol with a `Target`.
    sought = set(unknowns)
    knowns = list(dict.fromkeys(key for form in forms for key in form if key not in sought))
    left, right = (
        np.array([[form.get(key, 0.0) for key in keys] for form in forms]).reshape(
            len(forms), len(keys)
        )
        for keys in (unknowns, knowns)
    )
    return left, -right, knowns


def _combined(*weighted: tuple[Form, float]) -> Form:
    total: Counter[Hashable] = Counter()
    for form, weight in weighted:
        total.update({key: weight * value for key, value in form.items()})
    return dict(total)
