"""The candidate terms of a learnt equation, and the equation that a choice of them makes."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from perrin.errors import InputError
from perrin.model.equation import MAX_PARAMETERS
from perrin.model.parser import parse_expression
from perrin.model.symbols import factors

MAX_DEGREE = 9

_NOISE_DEGREE = 2


class Term(NamedTuple):
    axis: str
    is_noise: bool
    coefficient: str
    factor: str
    """Empty for a constant."""

    @property
    def degree(self) -> int:
        """Of a monomial. Any other factor counts as one."""
        if not self.factor:
            return 0
        varying = [part for part in factors(parse_expression(self.factor)) if part.free_symbols]
        is_whole = [part.is_Pow and part.args[1].is_Integer for part in varying]
        return sum(abs(int(p.args[1])) if w else 1 for p, w in zip(varying, is_whole, strict=True))


@dataclass(frozen=True)
class Basis:
    """See `perrin.learn`."""

    order: int
    degree: int = 3
    terms: Sequence[str] | None = None
    noise_terms: Sequence[str] | None = None
    coupled: bool = True

    def __post_init__(self) -> None:
        if self.order not in (1, 2):
            raise InputError(f"The order is {self.order!r}; give 1, or 2 for motion with inertia.")
        if self.degree not in range(MAX_DEGREE + 1):
            raise InputError(f"The degree is {self.degree!r}; give 0 to {MAX_DEGREE}.")

    def offer(self, axes: tuple[str, ...], shifted: Collection[str]) -> list[Term]:
        """Every candidate. The `shifted` axes count from the parameters x0, y0 and z0."""
        is_coupled = len(axes) > 1
        velocities = ["v" + axis * is_coupled for axis in axes if self.order == 2]
        of_positions = _monomials(axes, self.degree, shifted)
        forces = [
            _monomials([*axes, *velocities], self.degree, shifted),
            of_positions | _monomials(velocities, self.degree, shifted),
            of_positions | _monomials(velocities, 1, shifted),
        ]
        # The richest basis that fits within the limit on parameters.
        for force in forces if self.terms is None else [_numbered(self.terms)]:
            offered = []
            for axis in axes:
                noise = _monomials([axis], _NOISE_DEGREE, shifted)
                noise |= {"v2": "v**2"} if velocities == ["v"] else {}
                if self.noise_terms is not None:
                    noise = {"0": ""} | _numbered(self.noise_terms)
                for letter, own in (("f", force), ("n", noise)):
                    stem = letter + axis * is_coupled
                    offered += [Term(axis, letter == "n", f"{stem}_{k}", f) for k, f in own.items()]
            if len(offered) + len(shifted) <= MAX_PARAMETERS:
                return offered
        raise InputError(
            f"That makes {len(offered)} candidate terms, and the most is {MAX_PARAMETERS}; "
            "lower the degree, or give the terms to try."
        )

    def equation(self, terms: list[Term]) -> str:
        axes = dict.fromkeys(term.axis for term in terms)
        lines = []
        for axis in axes:
            force, noise = (
                [
                    "*".join(filter(None, [name_among(term, terms), term.factor]))
                    for term in terms
                    if (term.axis, term.is_noise) == (axis, is_noise)
                ]
                for is_noise in (False, True)
            )
            state = axis if self.order == 1 else "v" + axis * (len(axes) > 1)
            drift = f"({' + '.join(force)})*dt + " if force else ""
            amplitude = noise[0] if noise[0].startswith("sigma") else f"sqrt({' + '.join(noise)})"
            lines.append(f"d{state} = {drift}{amplitude}*dB")
        return "; ".join(lines)


def name_among(term: Term, terms: list[Term]) -> str:
    """The term's coefficient; but a noise that is only a constant is written sigma*dB."""
    if (
        term.factor
        or not term.is_noise
        or sum(t.is_noise and t.axis == term.axis for t in terms) > 1
    ):
        return term.coefficient
    return "sigma" + f"_{term.axis}" * (len({t.axis for t in terms}) > 1)


def _monomials(variables: Sequence[str], degree: int, shifted: Collection[str]) -> dict[str, str]:
    """Such as {"x2v": "x**2*v"}."""
    spelling = {name: f"({name} - {name}0)" if name in shifted else name for name in variables}
    found = {}
    for total in range(degree + 1):
        for combination in itertools.combinations_with_replacement(variables, total):
            powers = Counter(combination).items()
            key = "".join(name + str(power) * (power > 1) for name, power in powers)
            factors = (spelling[name] + f"**{power}" * (power > 1) for name, power in powers)
            found[key or "0"] = "*".join(factors)
    return found


def _numbered(terms: Sequence[str]) -> dict[str, str]:
    if isinstance(terms, str):
        raise InputError(f"The terms are the text {terms!r}; give a list, such as ['x', 'sin(x)'].")
    found = {}
    for number, text in enumerate(map(str.strip, map(str, terms)), start=1):
        needs_brackets = parse_expression(text).is_Add or text[0] in "+-"
        found[str(number)] = f"({text})" if needs_brackets else text
    return found
