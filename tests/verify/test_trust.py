"""Ways to a false pass, and to a false failure, that need no derived case."""

import os
import py_compile

import pytest
from editing import edit
from versions import by_version

ADD_ONE = """
@jit
def kernel(x: Rows(), y: Rows()):
    for start, v in blocks(x):
        pypto.assemble(v + 1.0, [start, 0], y)
"""
COPY = ADD_ONE.replace("v + 1.0", "v + 0.0")


def wrapper(*lines):
    return "\ndef bare_wrapper(x):\n    y = torch.empty_like(x)\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("impl", "said"),
    [
        (COPY + wrapper("kernel(x, y)", "return y + 1"), "torch's add at"),
        (COPY + wrapper("kernel(x + 1, y)", "return y"), "torch's add at"),
        (COPY + wrapper("kernel(x, y)", "return x + 1"), "torch's add at"),
        (COPY + wrapper("kernel(x, y)", "return y.copy_(x + 1)"), "torch's add at"),
        (COPY + wrapper("kernel(x, y)", "return torch.add(x, 1, out=y)"), "torch's add at"),
        (COPY + wrapper("kernel(torch.from_numpy(x.numpy() + 1), y)", "return y"), "Tensor.numpy at"),
        (COPY + wrapper("kernel(x, y)", "return torch.tensor([[v + 1 for v in r] for r in x.tolist()])"), "tolist"),
        (COPY + wrapper("try: kernel(x.double(), y)", "except Exception: pass", "return x + 1"), "no kernel"),
    ],
)
def test_a_result_that_torch_computed_is_refused(bare_op, first_case, impl, said):
    case = first_case(bare_op(impl))
    assert case.status == "error"
    assert said in case.message


def test_a_golden_that_calls_the_kernel_is_refused(bare_op, first_case):
    case = first_case(bare_op(ADD_ONE, golden='__import__("bare_impl").bare_wrapper(x)'))
    assert (case.status, "the golden launched a PyPTO kernel" in case.message) == ("error", True)


@pytest.mark.parametrize("offset", ["1e8", "1e9"], ids=["mostly rounded away", "all rounded away"])
def test_a_golden_of_mere_noise_passes_no_declared_case(bare_op, first_case, offset):
    negate = ADD_ONE.replace("v + 1.0", "v * -1.0")
    case = first_case(bare_op(negate, golden=f"(x + {offset}) - {offset}", rows=200))
    assert (case.status, "ill-conditioned" in case.message) == ("error", True)


@pytest.mark.parametrize(
    "lines",
    [
        ["assert x.abs().max() < 1e9", "kernel(x.reshape(-1, 64).clone(), y)", "return y.view(x.shape).contiguous()"],
        ["x = torch.nn.functional.pad(x, (0, 0, 0, 3))", "y = x.new_empty(x.shape)", "kernel(x, y)", "return y[:-3]"],
        ["kernel(x[:9], y[:9])", "kernel(x[9:], y[9:])", "return torch.cat([y[:4], y[4:]])"],
        ["y = x.clone()", "kernel(y, y)", "return y"],
    ],
)
def test_a_wrapper_may_move_data_about(bare_op, first_case, lines):
    assert first_case(bare_op(ADD_ONE + wrapper(*lines))).status == "pass"


@pytest.mark.parametrize(("dtype", "value"), [("int8", 0x5A), ("int8", 0), ("int32", 0x5A5A5A5A), ("bool", 1)])
def test_an_unwritten_integer_output_fails_even_where_the_poison_is_right(bare_op, first_case, dtype, value):
    impl = ADD_ONE.replace("y: Rows()", "y: Rows(), z: pypto.Tensor()")
    impl += wrapper(f"z = torch.empty(3, 64, dtype=torch.{dtype})", "kernel(x, y, z)", "return y, z")
    case = first_case(bare_op(impl, f"x + 1, torch.full((3, 64), {value}).to(torch.{dtype})"))
    assert case.status == "fail"
    assert "never written" in case.message + " ".join(case.leaves[1].diagnosis)


def test_an_unwritten_output_fails_where_the_golden_is_nan(bare_op, first_case):
    impl = ADD_ONE + wrapper("kernel(x[:30], y[:30])", "return y")
    case = first_case(bare_op(impl, "torch.cat([x[:30] + 1, x[30:] * torch.nan])"))
    assert "rows 30 to 36 were never written" in case.message


def test_a_buffer_that_the_wrapper_zeroed_is_left_alone(bare_op, first_case):
    impl = ADD_ONE + wrapper("y = torch.zeros(40, 64)", "kernel(x, y)", "return y")
    assert first_case(bare_op(impl, "torch.cat([x + 1, torch.zeros(3, 64)])")).status == "pass"


def test_the_golden_has_its_own_inputs(bare_op, first_case):
    assert first_case(bare_op(COPY, "x.add_(1)")).status == "fail"
    assert first_case(bare_op(ADD_ONE + wrapper("kernel(x.clone(), x)", "return x"), "x.add_(1)")).status == "pass"


def test_a_golden_of_only_nans_proves_nothing(bare_op, first_case):
    assert "only NaNs" in first_case(bare_op(ADD_ONE.replace("v + 1.0", "v * 0.0 / 0.0"), "x * torch.nan")).message


def test_every_leaf_of_a_nested_result_is_compared(bare_op, first_case):
    impl = ADD_ONE + wrapper("kernel(x, y)", "return {'a': [y, None], 'b': (y,)}")
    case = first_case(bare_op(impl, "{'a': [x + 1, None], 'b': (x + 2,)}"))
    assert [(leaf.name, leaf.all_close) for leaf in case.leaves] == [
        ("output['a'][0]", True),
        ("output['b'][0]", False),
    ]


@pytest.mark.parametrize("golden", ["def bare_golden(x):\n    x.add_({})", "x + {}"])
@pytest.mark.parametrize(("added", "status"), [(1, "pass"), (2, "fail")])
def test_an_input_declared_in_place_is_compared(bare_op, first_case, golden, added, status):
    impl = ADD_ONE + wrapper("kernel(x.clone(), x)")
    assert first_case(bare_op(impl, golden.format(added), spec="inputs: {x: {inplace: true}}")).status == status


def test_an_edit_is_seen_whatever_bytecode_lies_about(bare_op, first_case):
    folder = bare_op(ADD_ONE, "__import__('amount').ONE + x")
    helper = folder / "amount.py"
    helper.write_text("ONE = 1\n")
    py_compile.compile(helper)
    stamp = helper.stat()
    edit(helper, "1", "2")
    os.utime(helper, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert first_case(folder).status == "fail"


def test_rebinding_an_output_stores_it_only_on_the_new_front_end(bare_op, first_case):
    impl = """
        @jit
        def kernel(x: pypto.Tensor([], F32), y: pypto.Tensor([], F32)):
            pypto.set_vec_tile_shapes(16, 64)
            y = x + 1.0
        """
    case = first_case(bare_op(impl))
    assert case.status == by_version("fail", "error", "pass"), case.message
