"""Equations with known answers, written once for Perrin and once for the independent simulator."""

from math import cos, exp, pi, sin, sqrt, tanh
from typing import NamedTuple

import numpy as np

from tests import euler


class Example(NamedTuple):
    model: str
    truth: dict
    force: object
    noise: object
    order: int
    dt: float
    extras: dict

    def draw(self, n, seed, **changes):
        """Readings and their times."""
        design = {"dt": self.dt, "error": 0.01, **self.extras, **changes}
        x = euler.track(self.force, self.noise, order=self.order, n=n, seed=seed, **design)
        return x, design.get("t", 0.0) + design["dt"] * np.arange(n)


def first(model, truth, force, noise, dt, **extras):
    return Example(model, truth, force, noise, 1, dt, extras)


def second(model, truth, force, noise, dt, **extras):
    return Example(model, truth, force, noise, 2, dt, extras)


# fmt: off
DOUBLE_WELL = second(
    "dv = (-gamma*v + a*x - b*x**3)*dt + sigma*dB", {"gamma": 0.5, "a": 1, "b": 1, "sigma": 0.7},
    lambda x, v, t: -0.5 * v + x - x**3, 0.7, 0.1)

GAUSSIAN = {
    "pendulum": second(
        "dv = (-g*v - k*sin(x))*dt + s*dB", {"g": 0.3, "k": 2, "s": 0.9},
        lambda x, v, t: -0.3 * v - 2 * sin(x), 0.9, 0.2),
    "van der Pol": second(
        "dv = (mu*(1 - x^2)*v - k*x)*dt + s*dB", {"mu": 1.5, "k": 1, "s": 0.5},
        lambda x, v, t: 1.5 * (1 - x * x) * v - x, 0.5, 0.1),
    "quadratic drag": second(
        "dv = (-g*v*abs(v) - k*x)*dt + s*dB", {"g": 0.6, "k": 2, "s": 1},
        lambda x, v, t: -0.6 * v * abs(v) - 2 * x, 1.0, 0.1),
    "dry friction": second(
        "dv = (-g*sign(v) - k*x)*dt + s*dB", {"g": 0.4, "k": 2, "s": 1},
        lambda x, v, t: -0.4 * np.sign(v) - 2 * x, 1.0, 0.1),
    "Morse": second(
        "dv = (-g*v + F*(exp(-2*a*x) - exp(-a*x)))*dt + s*dB", {"g": 1, "F": 8, "a": 1, "s": 0.7},
        lambda x, v, t: -v + 8 * (exp(-2 * x) - exp(-x)), 0.7, 0.1),
    "driven, with state-dependent noise": second(
        "dv = (-g*v - k*x + A*cos(w*t))*dt + s*sqrt(1 + c*x**2)*dB",
        {"g": 0.5, "k": 4, "A": 1, "w": 1.3, "s": 0.7, "c": 2},
        lambda x, v, t: -0.5 * v - 4 * x + cos(1.3 * t), lambda x, v, t: 0.7 * sqrt(1 + 2 * x * x),
        0.1, t=100.0),
    "strongly driven": second(
        "dv = (-g*v - k*x + A*cos(w*t + phase))*dt + s*dB",
        {"g": 0.5, "k": 4, "A": 30, "w": 3.3, "phase": 2, "s": 0.7},
        lambda x, v, t: -0.5 * v - 4 * x + 30 * cos(3.3 * t + 2), 0.7, 0.1, t=100.0),
    "weakly driven": first(
        "dx = (-k*x + A*sin(2*pi*t/T))*dt + s*dB", {"k": 1, "A": 0.3, "T": 7, "s": 0.7},
        lambda x, v, t: -x + 0.3 * sin(2 * pi * t / 7), 0.7, 0.1),
    "overdamped double well": first(
        "double_well", {"a": 1, "b": 1, "center": 3, "D": 0.245},
        lambda x, v, t: (x - 3) - (x - 3) ** 3, 0.7, 0.1, x=3.0),
    "power law": first(
        "dx = -k*sign(x)*abs(x)^p*dt + s*dB", {"k": 1.5, "p": 2.5, "s": 1},
        lambda x, v, t: -1.5 * np.sign(x) * abs(x) ** 2.5, 1.0, 0.05),
    "saturating force": first(
        "dx = -k*tanh(x/l)*dt + sqrt(2*D)*dB", {"k": 2, "l": 0.3, "D": 0.5},
        lambda x, v, t: -2 * tanh(x / 0.3), 1.0, 0.05),
    "washboard": first(
        "dx = (F - A*sin(q*x))*dt + s*dB", {"F": 0.5, "A": 1.5, "q": 4, "s": 0.8},
        lambda x, v, t: 0.5 - 1.5 * sin(4 * x), 0.8, 0.05),
    "logistic growth": first(
        "dx = r*x*(1 - x/K)*dt + s*x*dB", {"r": 1, "K": 5, "s": 0.3},
        lambda x, v, t: x * (1 - x / 5), lambda x, v, t: 0.3 * x, 0.1, x=5.0),
    "ckls": first(
        "ckls", {"rate": 1, "center": 2, "sigma": 0.4, "exponent": 1.2},
        lambda x, v, t: 2 - x, lambda x, v, t: 0.4 * abs(x) ** 1.2, 0.05, x=2.0),
}

KICKED = {
    "jumps": first(
        "dx = -k*x*dt + sigma*dB + size*dJ(rate)", {"k": 1, "sigma": 0.5, "size": 1, "rate": 2},
        lambda x, v, t: -x, 0.5, 0.01, kicks=euler.poisson(2, 1), error=0.05, fine=8),
    "kicked oscillator": second(
        "dv = (-g*v - k*x)*dt + sigma*dB + size*dJ(rate)",
        {"g": 0.5, "k": 4, "sigma": 0.3, "size": 1, "rate": 0.5},
        lambda x, v, t: -0.5 * v - 4 * x, 0.3, 0.1, kicks=euler.poisson(0.5, 1), error=0.003),
    **{
        f"stable, index {alpha}": first(
            "dx = -k*x*dt + scale*dL(alpha)", {"k": 1, "scale": 0.5, "alpha": alpha},
            lambda x, v, t: -x, 0.0, 0.02, kicks=euler.levy(alpha, 0.5), fine=4)
        for alpha in (1.2, 1.5, 1.9)
    },
    "stable, second order": second(
        "dv = (-g*v - k*x)*dt + scale*dL(alpha)", {"g": 0.5, "k": 4, "scale": 0.5, "alpha": 1.5},
        lambda x, v, t: -0.5 * v - 4 * x, 0.0, 0.1, kicks=euler.levy(1.5, 0.5), error=0.003,
        fine=16),
}
# fmt: on
