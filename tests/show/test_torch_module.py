"""The exported module against the library, whose own tests hold it to hand-written formulas."""

import ast
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest
import torch

import pgnn_dsl
from pgnn_dsl.semantics.builtins import BUILTINS
from pgnn_dsl.show.torch_module import as_torch
from tests.constraints.solutions import SOLUTIONS
from tests.oracle.cases import draw


def exported(laws, functions=None):
    module = ModuleType("exported")
    exec(as_torch(laws.program), vars(module))
    return module.Laws(functions)


def random(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def assert_same(laws, inputs, functions=None, leaves=()):
    module = exported(laws, functions)
    leaves = [*leaves, *(each for each in inputs.values() if getattr(each, "requires_grad", False))]
    results = []
    for each in (module, laws):
        total, wrt = each(inputs), [*leaves, *each.parameters()]
        gradients = [torch.zeros_like(leaf) for leaf in wrt]
        if total.requires_grad:
            gradients = torch.autograd.grad(total, wrt, retain_graph=True, materialize_grads=True)
        results.append([total, each.terms(inputs), each.residuals(inputs), list(gradients)])
    is_finite = all(each.isfinite().all() for each in (total, *gradients))
    # Where a NaN reaches the loss, which gradients it spoils is not defined.
    torch.testing.assert_close(*(each if is_finite else each[:-1] for each in results), equal_nan=True)
    return results[0]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", SOLUTIONS)
def test_bundled_file(name):
    case = SOLUTIONS[name](16)
    laws = pgnn_dsl.load(name, constants=case.constants, backend="torch")
    changes = {key: value for each in case.breaks.values() for key, value in each.items()}
    inputs = {
        key: torch.tensor(value, requires_grad=True)
        if isinstance(value, np.ndarray) and value.dtype == float
        else value
        for key, value in (case.inputs | changes).items()
    }
    assert assert_same(laws, inputs)[0] > 0


GRID = """
axis t step 0.5
axis d at z
axis x periodic step 0.1
var z[d], T[t, d], u[t, x], A[d, d], fine[f], w
var ice[t]: bool
var src[line], dst[line]: index(d)
var flow[t, line]
var to[line]: index(x)
param k = 0.3 with min=0, max=1
extern soft(a, b)
def wave(v) = exp(sin(v)) * v
"""
LAWS = [
    "T[d+1] - 2*T[d] + T[d-1] <= 0 over d with penalty=squared, scale=3, weight=2",
    "wave(T[d]) <= wave(T[d+1]) over d with reduce=sum",
    "wave(u[x-1]) + wave(u[x+1]) = wave(u[x]) over x with penalty=huber(0.3)",
    "T[t, -1] = T[t, 0] * w + T[-2, 1] within 0.1 over t in -3:",
    "-1 <= T[t, size(d) - 1 - d] * T <= 1 over t in 1:, d in ::2",
    "A[i, j] = A[j, i] * A[i, i] over i in d, j in d where i < j",
    "mean(fine[2*d + a] over a in 0:3) = z[d] over d",
    "sum(T[t - a] over a in 0:3 where a <= t) = k over t",
    "sum(log(T[s]) over s in t where s < t and T[s] > 0) = 1 over t",
    "prod(T over d) + min(T over d where T > 0.5) + max(u over x) >= mean(T over d where T < 0)",
    "integral(T * integral(u over x) over d) = coord(t) * size(d)",
    "diff(T, t) = k * diff(T, d, 2) + diff(T, d)",
    "diff(u, t) + u * diff(u, x) = 0 where not ice",
    "(log(T) if T > 0 else sqrt(-T) if ice else 2) = 1 where T < 1 or ice",
    "log(sum(T over d)) = 0 where sum(T over d) > 0",
    "sum(log(T[0, d]) over d) = u where T[0, 0] > 9",
    "sum(flow * T[src[line]] over line where dst[line] == d) = T[d] over d",
    "sum(flow over line where src[line] == d or dst[line] == d) = 0 over d in 1:",
    "sum(log(T[dst[line]]) over line where dst[line] == d) = 0 over d where T[d] > 0",
    "max(flow over line where src[line] == d + 1) <= prod(flow over line where dst[line] == d) over d",
    "def into[x] = sum(flow over line where to[line] == x)\ninto[x+1] = into[x] over x",
    "def upto[x] = sum(u[j] over j in x where j <= x)\nupto[x+1] = upto[x-1] over x",
    "T[src[line] + 1] = flow[line] over line",
    "soft(T, w) = 1 where T > -1",
    "sqrt(0 * T^2) + abs(T)^k = T[t, d] - T[t, d] + 1e-50 over t, d",
    "pow(T - T[t, 0], 1 + 0 * w) = 1 over t",
    "log(T) = 0 with weight=0",
    "w <= 0 where log(w) > 0",
    *(f"{name}({', '.join(['T / 9 + 0.5', 'w^2', '2'][: row.arity])}) = 0" for name, row in BUILTINS.items()),
]
SOFT = {"soft": lambda a, b: torch.log1p(a) * b}


def grid_inputs(batch):
    return {
        "z": torch.tensor([0.0, 1.0, 2.5, 3.0, 5.0], dtype=torch.float64),
        "T": random(*batch, 4, 5),
        "u": random(4, 6),
        "A": random(*batch, 5, 5),
        "fine": random(9),
        "w": random(*batch, 1),
        "ice": torch.tensor([True, False, False, True]),
        "src": torch.randint(5, (*batch, 7)),
        "dst": torch.randint(5, (7,)),
        "to": torch.randint(6, (7,)),
        "flow": random(4, 7),
    }


@pytest.mark.parametrize("law", LAWS)
def test_language(law):
    laws = pgnn_dsl.loads(GRID + law, functions=SOFT, backend="torch")
    for batch in ((), (2, 3), (0,)):
        assert_same(laws, grid_inputs(batch), SOFT)


@pytest.mark.parametrize(
    "x", [torch.ones(2), torch.ones(2).bfloat16(), torch.tensor([2**24 + 1]), np.arange(3.0)[::-1], 2.5]
)
def test_inputs_are_computed_in_the_same_precision(x):
    assert_same(pgnn_dsl.loads("x - 16777216 = y\ny <= 1e-50", backend="torch"), {"x": x, "y": 0.1})


@pytest.mark.parametrize("seed", range(30))
def test_random_program(seed):
    case, functions = draw(seed)[0], {"outside": lambda y: y * y.cos()}
    laws = pgnn_dsl.loads(str(case), functions=functions, backend="torch")
    inputs = {
        name: torch.tensor(given.values, requires_grad=given.values.dtype.kind == "f")
        for name, given in case.inputs.items()
        if name != "rate"
    }
    assert_same(laws, inputs, functions)


@pytest.mark.parametrize(
    ("law", "shapes", "model"),
    [
        (
            "var x, t, u\ndiff(u, t) = diff(u, x, 2) + diff(diff(u, x), t)",
            [(5, 1), (5,)],
            lambda x, t: (x[:, 0] * t).sin(),
        ),
        ("var x, t, u\ndiff(u, x, 2) + diff(t * u, x) = 1", [(5,), (5,)], lambda x, t: 2 * x + t),
        ("var x, t, u[k]\ndiff(u, t) = x", [(5,), (5,)], lambda x, t: torch.stack([t**2, x * t], -1)),
        ("var x[k], t, u\ndiff(u, x) = t", [(5, 2), (5,)], lambda x, t: x.prod(-1) * t),
        ("var x[k], t, u\ndiff(u, x, 2) = t", [(5, 2), (5,)], lambda x, t: x.prod(-1) ** 2 * t),
        (
            "var x[j], t, u[k]\ndiff(u, x) = t",
            [(5, 2), (5,)],
            lambda x, t: x.sin() @ torch.rand(2, 3).double(),
        ),
        ("var x[j, k], t, u[k, j]\ndiff(u, x) = t", [(5, 2, 3), (5,)], lambda x, t: x.mT**3),
        ("var x, t, u\ndiff(u, t) = x", [(5,), ()], lambda x, t: (x * t).exp()),
        ("var x, t, u\nextern soft(a, b)\ndiff(soft(u, x), x, 2) = t", [(5,), (5,)], lambda x, t: x**2),
    ],
)
def test_autograd_derivatives(law, shapes, model):
    functions = SOFT if "soft" in law else {}
    x, t, weight = *(random(*shape) for shape in shapes), random()
    laws = pgnn_dsl.loads(law, functions=functions, backend="torch")
    assert_same(laws, {"x": x, "t": t, "u": model(x, t) * weight**2}, functions, [weight])


def test_derivative_that_autograd_would_get_wrong_is_refused():
    module, x = exported(pgnn_dsl.loads("var x, u\ndiff(u, x) = 1")), random(6)
    with pytest.raises(ValueError, match="not computed from `x`"):
        module(x=x[:], u=x**2)
    with pytest.raises(ValueError, match="depends on `x` at others"):
        module(x=x, u=x - x.mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"T": torch.zeros(5)}, "must end in the axes"),
        ({"T": torch.zeros(5, 4)}, "has length"),
        ({"T": torch.zeros(3, 4, 5), "w": torch.zeros(2)}, "same batch dimensions"),
        ({"T": torch.zeros(3, 4, 5), "flow": torch.zeros(1, 4, 7)}, "same batch dimensions"),
        ({"src": torch.full([7], 5)}, "from 0 to 4"),
        ({"ice": torch.full([4], 0.5)}, "from 0 to 1"),
        ({"fine": torch.zeros(2)}, "too short"),
        ({"fine": torch.zeros(5)}, "too short"),
        ({"Temp": 1.0}, "the inputs must be"),
        ({"z": np.ma.masked_all(5)}, "plain NumPy array"),
    ],
)
def test_wrong_inputs_are_refused(changes, message):
    text = "T[src[line]] = flow[line] over line where ice\nfine[f+2] = w over f\nfine[5] = 0"
    module = exported(pgnn_dsl.loads(GRID + text, functions=SOFT), SOFT)
    with pytest.raises(ValueError, match=message):
        module(grid_inputs(()) | changes)


def test_names_stay_data():
    names = [
        "lambda",
        "torch",
        "self",
        "data",
        "range",
        "fold",
        "DIMS",
        "__class__",
        "ρ",
        "rho",
        "温度",
        "None",
    ]
    text = "".join(f"{name}: {name}[{name}+1] <= sum({name} over {name}) over {name}\n" for name in names[:7])
    text += f'param keys = 2\nLaws: keys * {" * ".join(names[7:])} = 1 # """ \\\n  with weight=2 # \'\0\n'
    laws = pgnn_dsl.loads(text, backend="torch")
    assert_same(laws, {name: random(3) for name in names})
    identifiers = {
        node.id for node in ast.walk(ast.parse(as_torch(laws.program))) if isinstance(node, ast.Name)
    }
    assert all(name.isascii() for name in identifiers)


def test_long_sum_compiles():
    laws = pgnn_dsl.loads(" + ".join(f"sin({k} * x)" for k in range(1, 250)) + " = 0", backend="torch")
    assert_same(laws, {"x": random(3)})


def test_trained_params_carry_over_and_keep_their_bounds():
    laws = pgnn_dsl.loads("param k = 0.3 with min=0, max=1\nx = k")
    module = exported(laws)
    torch.nn.init.constant_(next(laws.parameters()), 0.75)
    module.load_state_dict(laws.state_dict())
    assert module(x=torch.ones(2)) == 0.25**2
    torch.nn.init.constant_(next(module.parameters()), 7)
    assert module.params["k"] == 1


def test_module_imports_only_torch_and_defines_all_that_it_uses(tmp_path):
    for name in ("lake_density", "ac_power_flow", "sird"):
        text = as_torch(pgnn_dsl.load(name).program)
        (tmp_path / f"{name}.py").write_text(text, encoding="utf-8")
        nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]
        imported = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in nodes}
        assert imported - sys.stdlib_module_names == {"torch"}
    subprocess.run([sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", tmp_path], check=True)
