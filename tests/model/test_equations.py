import pickle

import numpy as np
import pytest
import symengine as se
from hypothesis import given, settings
from hypothesis import strategies as st

from perrin import InputError
from perrin.model.dimensions import dimensions
from perrin.model.named import EQUATIONS, as_model
from perrin.model.quantities import quantities
from perrin.model.roles import roles_of
from perrin.model.symbols import derivative, evaluate


def value(expression, **known):
    return evaluate(expression, {se.Symbol(name): x for name, x in known.items()})


def test_a_factor_on_the_left_divides_everything():
    model = as_model("m*dv = -gamma*v*dt + sqrt(2*gamma*kB*T)*dW")
    known = {"m": 2.0, "gamma": 3.0, "T": 300.0, "vx": 5.0}
    assert model.parameters == ("m", "gamma", "T")
    assert value(model.drift[1], **known) == pytest.approx(-7.5)
    assert value(model.noise[1], **known) == pytest.approx((1800 * 1.380649e-23) ** 0.5 / 2, abs=0)


def test_names_that_other_tools_reserve_are_parameters():
    model = as_model("dx = (lambda + beta*x + E*x^2 + I + N)*dt + S*gamma*dB")
    assert model.parameters == ("lambda", "beta", "E", "I", "N", "S", "gamma")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -9),
        ("2^x^2", 512),
        ("2**-x", 1 / 8),
        ("12/x/2", 2),
        ("1 - x - 2", -4),
        ("\u22122\u00b7x", -6),
    ],
)
def test_precedence_is_that_of_mathematics(text, expected):
    assert value(as_model(f"dx = ({text})*dt + dB").drift[0], x=3.0) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "dx = v*dt; dv = (-g*v - k*x)*dt + s*dB",
        "dx = v*dt\ndv = -g*v*dt\n   - k*x*dt + s*dW\n",
        "dvx + g*vx*dt = s*dB - dt*x*k",
    ],
)
def test_ways_of_writing_one_equation(text):
    model = as_model(text)
    assert (model.order, model.is_linear, model.axes) == (2, True, ("x",))
    assert value(model.drift[1], g=2.0, k=3.0, x=5.0, vx=7.0) == -29


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dx = a*dt + b + c*dB", "no differential at character 13"),
        ("dx = foo(x)*dt", "Unknown function 'foo' at character 6"),
        ("dx = x.real*dt", "Attribute access is not allowed at character 7"),
        ("dx = __import__('os')*dt", "Unknown function"),
        ("dx = 9**9**9*dt", "absurdly large at character 6"),
        ("dx = ((2*x)^99)^99*dt", "absurdly large"),
        ("dx = 1e999*dt", "infinite"),
        ("dx = x/0*dt", "infinite"),
        ("dx = " + "(" * 50 + "x" + ")" * 50 + "*dt", "nests too deeply"),
        ("dx = " + "x*dt + " * 1000 + "dB", "characters"),
        ("dx = 2x*dt", "operator is missing at character 7"),
        ("dx/dt = -x", "denominator"),
        ("dx = dt*dB", "differential"),
        ("dx = v*dt + dB", "reserved for a velocity"),
        ("dx = error*dB", "rename"),
        ("dx = dJ(x)", "must be constants"),
        ("dx = dB; dx = dt", "two equations"),
        ("x = dt", "no differential"),
        ("trapp", "did you mean 'trap'"),
        ("", "empty"),
    ],
)
def test_a_bad_equation_is_refused_in_one_line(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        as_model(text)
    assert "\n" not in str(refusal.value)


PIECES = "dx dv dt dB dJ( dL( x v t a b 0 1 2 .5 1e300 + - * / ^ ( ) , = ; \n . log( abs( exp("


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES.split(" ")), max_size=14), st.text(max_size=2))
def test_any_text_gives_a_model_or_a_refusal(pieces, stray):
    for text in ("".join(pieces) + stray, f"dx = ({''.join(pieces)})*dt + dB"):
        try:
            model = as_model(text)
        except InputError:
            continue
        assert roles_of(model).positive <= set(model.parameters)


def test_derivatives_of_kinks():
    x = se.Symbol("x")
    slope = derivative(x * abs(x) + se.sign(x) * se.sin(abs(2 * x)), x)
    assert value(slope, x=-0.7) == pytest.approx(1.4 + 2 * np.cos(1.4))


def test_dimensions_follow_from_the_equation():
    found = dimensions(as_model("inertial_bead"), {})
    assert (found["mass"], found["stiffness"]) == ((0, 0, 1, 0), (0, -2, 1, 0))
    assert dimensions(as_model("ckls"), {"exponent": 0.25})["sigma"] == (0.75, -0.5, 0, 0)
    assert dimensions(as_model("dx = -a*b*x*dt + dB"), {})["a"] is None


@pytest.mark.parametrize("name", [*EQUATIONS, "trap+jumps", "persistent+stable"])
def test_named_models_survive_pickling(name):
    model = as_model(name)
    assert pickle.loads(pickle.dumps(model)).drift == model.drift


@pytest.mark.parametrize(("name", "size"), [("trap", 2), ("gbm", 18), ("cir", 6), ("ckls", 162)])
def test_stable_noise_keeps_its_dependence_on_the_position(name, size):
    model = as_model(f"{name}+stable")
    assert "sigma" not in model.parameters
    assert value(model.kicks[0].size, scale=2, x=9, exponent=2) == pytest.approx(size)


def test_usual_quantities_need_v_to_be_the_velocity():
    assert "D" in quantities(as_model("dx = v*dt; dv = -g*v*dt + s*dB"))
    assert not quantities(as_model("dx = u*v*dt; dv = -g*v*dt + s*dB"))
