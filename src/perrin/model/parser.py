"""The text of an equation as sums of coefficients times differentials.

A recursive-descent parser over a whitelist of tokens: nothing is ever run as Python.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

import symengine as se

from perrin.errors import InputError
from perrin.model.symbols import FUNCTIONS, RESERVED, Expr, parts

MAX_CHARACTERS = 5000
MAX_NESTING = 16
MAX_EXPONENT = 100

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|(?P<sign>\*\*|[-+*/^(),=;\n])|(?P<other>\S)"
)
# What word processors and papers put in place of the plain signs.
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00d7\u00b7\u22c5", "--***")
_CHANGES = {"dv": "dvx"} | {f"d{v}{axis}": f"d{v}{axis}" for axis in "xyz" for v in ("", "v")}
_DIFFERENTIALS = _CHANGES | {"dt": "dt", "dB": "dB", "dW": "dB"}
_KICKS = {"dJ": ("dJ(rate) or dJ(rate, mean)", (1, 2)), "dL": ("dL(alpha)", (1,))}


class Differential(NamedTuple):
    name: str
    arguments: tuple[Expr, ...] = ()

    @property
    def changed_state(self) -> Expr | None:
        return RESERVED[self.name[1:]] if self.name in _CHANGES else None


class _Token(NamedTuple):
    kind: str
    text: str
    place: int


@dataclass
class _Sum:
    """Coefficients by differential; None keys the part with no differential."""

    coefficients: dict[Differential | None, Expr]
    place: int
    bare_place: int = field(default=-1)

    @property
    def is_bare(self) -> bool:
        return set(self.coefficients) == {None}

    def scaled(self, factor: Expr) -> _Sum:
        scaled = {key: factor * value for key, value in self.coefficients.items()}
        return _Sum(scaled, self.place, self.bare_place)

    def plus(self, other: _Sum) -> _Sum:
        total = dict(self.coefficients)
        for key, value in other.coefficients.items():
            total[key] = total.get(key, 0) + value
        first_bare = self if None in self.coefficients else other
        return _Sum(total, self.place, max(first_bare.bare_place, first_bare.place))


def parse_equations(text: str) -> tuple[list[dict[Differential, Expr]], list[str]]:
    """Each equation as its right side minus its left, and the parameters in order of appearance."""
    parser = _Parser(text)
    equations = []
    while parser.token.kind != "end":
        if not parser.accept(";", "\n"):
            equations.append(parser.equation())
    if not equations:
        raise InputError("The equation is empty; write one such as 'dx = -k*x*dt + sigma*dB'.")
    return equations, list(parser.parameters)


def parse_expression(text: str) -> Expr:
    """An expression without differentials, such as '2*pi/omega'."""
    parser = _Parser(text)
    expression = parser.bare(parser.sum(), "in this expression")
    if parser.token.kind != "end":
        parser.unexpected()
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"The equation has {len(text):,} characters, from {text[:20]!r} on; "
                f"shorten it to at most {MAX_CHARACTERS:,}."
            )
        self.text = text.translate(_TYPOGRAPHY)
        self.parameters: dict[str, None] = {}
        self._depth = 0
        self._tokens = iter(_tokens(self.text))
        self.token = next(self._tokens)

    def fail(self, place: int, problem: str, remedy: str) -> NoReturn:
        nearby = self.text[place : place + 24].splitlines()
        where = f"at character {place + 1}, {nearby[0]!r}" if nearby else "at the end"
        raise InputError(f"{problem} {where}; {remedy}.")

    def unexpected(self) -> NoReturn:
        kind, text, place = self.token
        if text == ".":
            self.fail(place, "Attribute access is not allowed", "write plain names, such as cos(x)")
        if kind in ("name", "number") or text == "(":
            self.fail(place, "An operator is missing", "write products with *, as in 2*D")
        problem = "The equation breaks off" if kind == "end" else f"Unexpected {text!r}"
        self.fail(place, problem, "use only numbers, names, + - * / ^ and matching brackets")

    def accept(self, *texts: str) -> str:
        """Step over the next token if it is one of these, and return it."""
        if (text := self.token.text) not in texts:
            return ""
        self.token = next(self._tokens)
        return text

    def equation(self) -> dict[Differential, Expr]:
        left = self.sum()
        if not self.accept("="):
            if self.token.text not in ("", ";", "\n"):
                self.unexpected()
            self.fail(left.place, "An equation has no '='", "write it as dx = ... or dv = ...")
        right = self.sum()
        if self.token.text not in ("", ";", "\n"):
            self.unexpected()
        for side in (left, right):
            if side.coefficients.pop(None, 0) != 0:
                place = max(side.bare_place, side.place)
                self.fail(place, "A term has no differential", "multiply it by dt or dB")
        balance = right.plus(left.scaled(-1)).coefficients
        equation = {key: value for key, value in balance.items() if key and value != 0}
        if sum(key.changed_state is not None for key in equation) != 1:
            remedy = "put exactly one of dx, dy, dz, dv, dvx, dvy and dvz on the left"
            self.fail(left.place, "The equation does not say what changes", remedy)
        return equation

    def sum(self) -> _Sum:
        total = self.product()
        while sign := self.accept("+", "-"):
            total = total.plus(self.product().scaled(1 if sign == "+" else -1))
        return total

    def product(self) -> _Sum:
        total = self.signed()
        while sign := self.accept("*", "/"):
            factor, place = self.signed(), total.place
            if sign == "/":
                inverse = self.bare(factor, "in a denominator") ** -1
                total = total.scaled(self.finite(inverse, factor.place))
            elif factor.is_bare:
                total = total.scaled(factor.coefficients[None])
            else:
                total = factor.scaled(self.bare(total, "as a factor of another"))
            total.place = place
        for coefficient in total.coefficients.values():
            self.finite(coefficient, total.place)
        return total

    def signed(self) -> _Sum:
        if sign := self.accept("+", "-"):
            return self.nested(self.signed).scaled(1 if sign == "+" else -1)
        base = self.atom()
        if not self.accept("**", "^"):
            return base
        exponent = self.bare(self.nested(self.signed), "in an exponent")
        if not exponent.free_symbols:
            if abs(number := float(exponent)) > MAX_EXPONENT:
                remedy = f"keep exponents within {MAX_EXPONENT}"
                self.fail(base.place, "An exponent is absurdly large", remedy)
            exponent = number if (2 * number) % 1 else se.Rational(round(2 * number), 2)
        power = self.bare(base, "in a power") ** exponent
        return _Sum({None: self.finite(power, base.place)}, base.place)

    def atom(self) -> _Sum:
        kind, text, place = self.token
        if self.accept("("):
            inside = self.nested(self.sum)
            self.close()
            return inside
        if kind not in ("number", "name"):
            self.unexpected()
        self.accept(text)
        if kind == "number":
            # Floats, so that no power of a number can grow into a huge integer.
            value = se.RealDouble(float(text)) if float(text) not in (0, 1) else int(float(text))
            return _Sum({None: self.finite(se.S.One * value, place)}, place)
        if text in _DIFFERENTIALS:
            return _Sum({Differential(_DIFFERENTIALS[text]): se.S.One}, place)
        if text in FUNCTIONS or text in _KICKS or self.token.text == "(":
            return self.call(text, place)
        if text not in RESERVED:
            self.parameters[text] = None
        return _Sum({None: RESERVED.get(text, se.Symbol(text))}, place)

    def call(self, name: str, place: int) -> _Sum:
        if name not in FUNCTIONS and name not in _KICKS:
            remedy = f"write {name}*(...) for a product, or use one of {', '.join(FUNCTIONS)}"
            self.fail(place, f"Unknown function {name!r}", remedy)
        arguments: list[Expr] = []
        while self.accept("," if arguments else "("):
            arguments.append(self.bare(self.nested(self.sum), f"inside {name}()"))
        usage, counts = _KICKS.get(name, (f"{name}(...)", (1,)))
        if len(arguments) not in counts:
            self.fail(place, f"{name} has {len(arguments)} arguments", f"write {usage}")
        self.close()
        if name in _KICKS:
            return _Sum({Differential(name, tuple(arguments)): se.S.One}, place)
        return _Sum({None: self.finite(FUNCTIONS[name](arguments[0]), place)}, place)

    def close(self) -> None:
        if not self.accept(")"):
            self.unexpected()

    def nested(self, parse: Callable[[], _Sum]) -> _Sum:
        self._depth += 1
        if self._depth > MAX_NESTING:
            remedy = f"use at most {MAX_NESTING} levels"
            self.fail(self.token.place, "The equation nests too deeply", remedy)
        inside = parse()
        self._depth -= 1
        return inside

    def bare(self, value: _Sum, context: str) -> Expr:
        if not value.is_bare:
            remedy = "write the equation as dx = force*dt + noise*dB"
            self.fail(value.place, f"A differential stands {context}", remedy)
        return value.coefficients[None]

    def finite(self, expression: Expr, place: int) -> Expr:
        for part in parts(expression):
            if not part.free_symbols and not _is_real(part):
                problem = "A value is infinite, undefined or absurdly large"
                self.fail(place, problem, "check for a division by zero or a mistyped number")
            if part.is_Pow and part.args[1].is_Number and abs(part.args[1]) > MAX_EXPONENT:
                remedy = f"keep exponents within {MAX_EXPONENT}"
                self.fail(place, "An exponent is absurdly large", remedy)
        return expression


def _is_real(constant: Expr) -> bool:
    try:
        return math.isfinite(float(constant))
    except TypeError, RuntimeError:
        return False


def _tokens(text: str) -> list[_Token]:
    tokens = [_Token(str(m.lastgroup), m.group(), m.start()) for m in _TOKEN.finditer(text)]
    # A line ends an equation only if the next line starts one, so long equations may wrap.
    kept = [
        token
        for token in tokens
        if token.text != "\n" or "=" in re.split("[;\n]", text[token.place + 1 :], maxsplit=1)[0]
    ]
    return [*kept, _Token("end", "", len(text))]
