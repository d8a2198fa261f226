"""`load`, `loads` and the module that they return."""

import copy
import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn import preprocessing

import pgnn_dsl
from pgnn_dsl import InputError

HEAT = "var heat[t, d], area[d]\nflows: heat[d] * area[d] <= heat[d+1] over d"


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"heat": (3, 4)}, r"`flows` needs `area\[d\]`; the inputs given are: heat"),
        ({"heat": (3, 4), "aera": (4,)}, "did you mean `area`"),
        ({"heat": (3, 4), "area": (1,)}, "`d` has length 1 in `area`.* but 4 in `heat`"),
        ({"heat": (4,), "area": (4,)}, r"`heat` must end in the axes \[t, d\]"),
        ({"heat": (2, 3, 4), "area": (3, 4)}, r"batch dimensions \[3\], but `heat`.* has \[2\]"),
        ({"heat": (3, 1), "area": (1,)}, "`d` has 1 point, too few"),
    ],
)
def test_wrong_shapes_are_named(shapes, message):
    with pytest.raises(InputError, match=message):
        pgnn_dsl.loads(HEAT)({name: torch.ones(shape) for name, shape in shapes.items()})


@pytest.mark.parametrize(
    "value", ["3", None, [[1], [2, 3]], torch.ones(2, dtype=torch.cfloat), torch.eye(2).to_sparse()]
)
def test_what_is_no_array_of_numbers_is_refused(value):
    with pytest.raises(InputError, match="`x` must be"):
        pgnn_dsl.loads("x = 1")(x=value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "cuda"}, "backend must be"),
        ({"constants": {"kk": 1}}, "did you mean `k`"),
        ({"constants": [1]}, "must be a dict"),
        ({"functions": {"f": abs}}, "no `extern f`"),
        ({"normalized": {"y": (0, 1)}}, "`y` is not an input"),
        ({"normalized": {"x": (0, 0)}}, "positive std"),
        ({"normalized": {"x": preprocessing.StandardScaler()}}, "not been fitted"),
        (
            {"normalized": {"x": preprocessing.PowerTransformer().fit([[1], [2], [9]])}},
            "more than shift and scale",
        ),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        pgnn_dsl.loads("const k = 1\nx = k", **options)


def test_a_missing_file_suggests_a_bundled_one():
    with pytest.raises(pgnn_dsl.CheckError, match="lake_density"):
        pgnn_dsl.load("lake_densty")


def test_a_column_pairs_with_a_vector_and_a_number_is_shared():
    found = pgnn_dsl.loads("a = b + inputs")(
        a=torch.tensor([[1.0], [5.0]]), b=np.array([0, 1], ">f4"), inputs=1
    )
    assert (found.item(), found.dtype) == (4.5, torch.float32)


@pytest.mark.parametrize("backend", ["torch", "auto"])
def test_precision_is_float32_or_better(backend):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        assert pgnn_dsl.loads("x + 1/1024 = 1", backend=backend)(x=torch.ones(3).bfloat16()) == 2**-20
    seconds = torch.tensor([1_700_000_000, 1_700_000_003])
    assert pgnn_dsl.loads("s[i+1] = s[i] over i", backend=backend)(s=seconds) == 9
    tiny = pgnn_dsl.loads("1e-50 * x <= 0 with scale=1e-49", backend=backend)
    assert tiny(x=torch.tensor([5.0])).item() == pytest.approx(0.5)


@pytest.mark.parametrize("backend", ["torch", "auto"])
def test_an_empty_batch_is_zero(backend):
    x = torch.ones(0, 4, requires_grad=True)
    total = pgnn_dsl.loads("x[i+1] = x[i] over i", backend=backend)(x=x)
    total.backward()
    assert (total.item(), x.grad.shape) == (0, (0, 4))


@pytest.mark.parametrize(
    "scaler", [preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.RobustScaler]
)
def test_a_fitted_scaler_is_undone(scaler):
    physical = np.array([[1.0, 20], [4, 10], [2, 70]])
    fitted = scaler().fit(physical)
    laws = pgnn_dsl.loads("var x[i]\nx = 0", normalized={"x": fitted})
    assert laws(x=fitted.transform(physical)).item() == pytest.approx((physical**2).mean())
    with pytest.raises(InputError, match="normalized"):
        laws(x=np.ones((2, 1)))


def test_a_param_reaches_its_bound_stays_inside_and_comes_back():
    laws = pgnn_dsl.loads("param keys = 0.05 with min=0, max=0.1\ny = keys")
    optimizer = torch.optim.SGD(laws.parameters(), lr=0.25)
    for target, expected in ((3.0, 0.1), (0.02, 0.02)):
        for _ in range(30):
            optimizer.zero_grad()
            laws(y=target).backward()
            optimizer.step()
            assert all(0 <= each.item() <= 0.1 for each in laws.state_dict().values())
        assert laws.params["keys"].item() == pytest.approx(expected, rel=1e-5)


def test_copies_need_no_file_and_keep_their_options(tmp_path):
    (tmp_path / "part.pgc").write_text("const k = 1\nparam p = 1\nextern f(y)")
    (tmp_path / "main.pgc").write_text('use "part.pgc"\nf(x) = k * p')
    laws = pgnn_dsl.load(
        tmp_path / "main.pgc", constants={"k": 2}, functions={"f": torch.nn.ReLU()}, normalized={"x": (1, 2)}
    )
    laws.params["p"].data.fill_(3)
    laws(x=torch.ones(2))
    (tmp_path / "part.pgc").unlink()
    saved = io.BytesIO()
    torch.save(laws.state_dict(), saved)
    saved.seek(0)
    for twin in (pickle.loads(pickle.dumps(laws)), copy.deepcopy(laws)):
        assert twin(x=torch.ones(2)) == (3 - 6) ** 2
        twin.params["p"].data.zero_()
    twin.load_state_dict(torch.load(saved, weights_only=True))
    assert twin.params["p"] == laws.params["p"] == 3


def test_it_compiles_to_one_graph_for_each_shape():
    laws = pgnn_dsl.loads("param k = 2 with min=0\nvar x[i], y\nx[i+1] <= k * x[i] + y over i")

    @torch.compile(fullgraph=True, backend="aot_eager")
    def loss(x, valid):
        return laws(x=pgnn_dsl.masked(x, valid), y=0.125) + laws.terms(x=x, y=0.125)["c1"]

    for shape in ((3, 6), (4, 9)):
        x, valid = torch.rand(shape, requires_grad=True), torch.rand(shape) < 0.9
        excess = (x[:, 1:] - 2 * x[:, :-1] - 0.125).relu()
        wanted, found = excess[valid[:, 1:] & valid[:, :-1]].mean() + excess.mean(), loss(x, valid)
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(*(torch.autograd.grad(each, x) for each in (found, wanted)))


def test_the_loss_reads_no_value_back_from_a_device():
    """Tensors on `meta` have no values, so anything that would stall a GPU raises."""
    laws = pgnn_dsl.loads("""var x[n], w[e]
var src[e]: index(n)
param k = 1 with min=0
x[n] = k * sum(w[e] over e where src[e] == n) over n where x[n] > 0""").to("meta")
    x, src = (
        torch.ones(2, 3, device="meta", requires_grad=True),
        torch.ones(4, dtype=torch.int64, device="meta"),
    )
    laws(x=pgnn_dsl.masked(x), w=np.ones(4, np.float32), src=src).backward()
    assert x.grad.shape == (2, 3)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, pgnn_dsl; print(sorted({'torch', 'sympy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("wrong", [{"src": [0, 1.5]}, {"wet": [1, 0.5]}])
def test_a_compiled_graph_refuses_a_fraction_as_an_index_or_a_bool(wrong):
    laws = pgnn_dsl.loads(
        "var x[n]\nvar src[e]: index(n)\nvar wet[e]: bool\nx[src[e]] <= 0 over e where wet[e]"
    )
    given = {
        name: torch.tensor(each) for name, each in {"x": [1.0, 3], "src": [0.0, 1], "wet": [1.0, 1]}.items()
    }
    torch.compiler.reset()
    compiled = torch.compile(laws, fullgraph=True, backend="aot_eager")
    assert compiled(given) == 2
    with pytest.raises(RuntimeError, match="an index or bool input"):
        compiled(given | {name: torch.tensor(each) for name, each in wrong.items()})


def test_one_number_for_an_input_with_axes_is_told_how_to_declare_it():
    with pytest.raises(InputError, match="declare it without axes"):
        pgnn_dsl.loads(HEAT)(heat=torch.ones(2, 3), area=1.0)


def test_indices_are_checked_under_vmap():
    laws = pgnn_dsl.loads("var x[n]\nvar to[e]: index(n)\nx[to[e]] = 0 over e")
    each_total = torch.vmap(lambda to: laws(x=torch.tensor([1.0, 3.0]), to=to))
    assert each_total(torch.tensor([[0, 0], [0, 1]])).tolist() == [1, 5]
    with pytest.raises(RuntimeError, match="out of range"):
        each_total(torch.tensor([[0, 0], [0, 2]]))
