"""Kernels that give the right values on the CPU and may not on a device, each beside its sound twin."""

import pytest
from editing import edit
from versions import PYPTO


def rules(case):
    return [(finding.rule, finding.severity) for finding in case.findings]


def two_loops(submits):
    return f"""
        @jit
        def kernel(x: Rows(), y: Rows()):
            pypto.set_vec_tile_shapes(16, 64)
            for i in pypto.loop(x.shape[0] // 16):
                t = pypto.tensor([16, 64], F32)
                for j in pypto.loop(2):
                    pypto.assemble(pypto.view(x, [8, 64], [i * 16 + j * 8, 0]) + 1.0, [j * 8, 0], t)
                for k in pypto.loop(2, submit_before_loop={submits}):  # reader
                    pypto.assemble(pypto.view(t, [8, 64], [k * 8, 0]) * 1.0, [i * 16 + k * 8, 0], y)
        """


@pytest.mark.parametrize(("submits", "found"), [(False, [("shared-temporary", "warning")]), (True, [])])
def test_a_temporary_between_two_inner_loops_needs_a_submit(bare_op, first_case, submits, found):
    case = first_case(bare_op(two_loops(submits), rows=32))
    assert (case.status, rules(case)) == ("pass", found), case.message


def test_a_warning_is_counted_is_an_error_when_strict_and_can_be_silenced(bare_op, command):
    folder = bare_op(two_loops(False), rows=32)
    verify = ("verify", folder, "--run_mode", "cpu")
    code, output = command(*verify)
    assert (code, output.endswith("; 1 warning\n"), "[shared-temporary]" in output) == (0, True, True), output

    code, output = command(*verify, "--strict")
    assert (code, "[PRECISION_PASS]" in output) == (1, False)
    assert "--strict --run_mode cpu" in output, "the command that replays it"

    edit(folder / "bare_impl.py", "# reader", "# pypto-op: ignore[unordered-read]")
    assert command(*verify, "--strict")[0] == 1
    edit(folder / "bare_impl.py", "unordered-read", "unordered-read, shared-temporary")
    code, output = command(*verify, "--strict")
    assert (code, "warning" in output) == (0, False), output


@pytest.mark.parametrize(("submits", "found"), [(False, [("unordered-read", "warning")]), (True, [])])
def test_nothing_but_a_submit_orders_a_read_after_index_put(bare_op, first_case, submits, found):
    impl = f"""
        def Block():
            return pypto.Tensor([16, 64], F32)

        @jit
        def kernel(x: Block(), slots: pypto.Tensor([16], pypto.DT_INT32), cache: Block(), y: Block()):
            for _ in pypto.loop(1):
                pypto.set_vec_tile_shapes(16)
                pypto.index_put_(cache, (slots,), x)
            for _ in pypto.loop(1, submit_before_loop={submits}):
                pypto.set_vec_tile_shapes(16, 64)
                y.move(cache + 1.0)

        def bare_wrapper(x):
            y = torch.empty_like(x)
            kernel(x, torch.arange(16, dtype=torch.int32), torch.zeros_like(x), y)
            return y
        """
    case = first_case(bare_op(impl, rows=16))
    assert (case.status, rules(case)) == ("pass", found), case.message


@pytest.mark.parametrize(("submits", "found"), [(False, [("unordered-write", "warning")]), (True, [])])
def test_a_write_may_overtake_an_earlier_loops_read(bare_op, first_case, submits, found):
    impl = f"""
        @jit
        def kernel(x: Rows(), state: Rows(), y: Rows()):
            pypto.set_vec_tile_shapes(16, 64)
            for i in pypto.loop(2):
                y[i * 16 :, :] = pypto.view(x, [16, 64], [i * 16, 0]) + pypto.view(state, [16, 64], [i * 16, 0])
            for i in pypto.loop(2, submit_before_loop={submits}):
                state[i * 16 :, :] = pypto.view(x, [16, 64], [i * 16, 0]) * 2.0

        def bare_wrapper(x):
            y = torch.empty_like(x)
            kernel(x, torch.ones_like(x), y)
            return y
        """
    case = first_case(bare_op(impl, rows=32))
    assert (case.status, rules(case)) == ("pass", found), case.message


SHARING = ("pass", "warning") if PYPTO == "0.2.0" else ("fail", "error")  # 0.2.0 ignores `parallel`


@pytest.mark.parametrize(
    ("step", "status", "found"), [(8, SHARING[0], [("parallel-dependency", SHARING[1])]), (16, "pass", [])]
)
def test_iterations_of_a_parallel_loop_may_share_nothing(bare_op, first_case, step, status, found):
    impl = f"""
        @jit
        def kernel(x: Rows(), y: Rows()):
            pypto.set_vec_tile_shapes(16, 64)
            for i in pypto.loop(16 // {step} + 1, parallel=True):
                y[i * {step} :, :] = pypto.view(x, [16, 64], [i * {step}, 0]) + 1.0
        """
    case = first_case(bare_op(impl, rows=32))
    assert (case.status, rules(case)) == (status, found), case.message


@pytest.mark.parametrize("in_place", [True, False])
def test_a_view_may_not_be_reshaped_in_place(bare_op, first_case, in_place):
    impl = f"""
        @jit
        def kernel(x: Rows(), y: Rows(width=128)):
            pypto.set_vec_tile_shapes(16, 64)
            for i in pypto.loop(2):
                v = pypto.view(x, [16, 64], [i * 16, 0])
                y[i * 8 :, :] = pypto.reshape(v, [8, 128], inplace={in_place}) + 1.0

        def bare_wrapper(x):
            y = torch.empty(16, 128)
            kernel(x, y)
            return y
        """
    case = first_case(bare_op(impl, "x.reshape(16, 128) + 1", rows=32))
    assert (case.status, ("inplace-reshape-of-view", "error") in rules(case)) == (
        "fail" if in_place else "pass",
        in_place,
    ), case.message


@pytest.mark.parametrize(("index", "found"), [("i - 1", [("scalar-out-of-bounds", "warning")]), ("(i - 1).max(0)", [])])
def test_a_scalar_outside_its_tensor_is_found_even_if_it_is_multiplied_by_zero(bare_op, first_case, index, found):
    impl = f"""
        @jit
        def kernel(x: Rows(), ends: pypto.Tensor([2], pypto.DT_INT32), y: Rows()):
            pypto.set_vec_tile_shapes(16, 64)
            for i in pypto.loop(2):
                start = ends[{index}] * i
                y[start:, :] = pypto.view(x, [16, 64], [start, 0]) + 1.0

        def bare_wrapper(x):
            y = torch.empty_like(x)
            kernel(x, torch.tensor([16, 32], dtype=torch.int32), y)
            return y
        """
    case = first_case(bare_op(impl, rows=32))
    assert (case.status, rules(case)) == ("pass", found), case.message


@pytest.mark.parametrize(
    ("value", "words"),
    [("x > 0.0", "DT_BOOL is stored in y, which is DT_FP32"), ("pypto.where(x > 0.0, 1.0, 0.0)", "")],
)
def test_a_store_converts_nothing(bare_op, first_case, value, words):
    impl = f"""
        @jit
        def kernel(x: pypto.Tensor([16, 64], F32), y: pypto.Tensor([16, 64], F32)):
            pypto.set_vec_tile_shapes(16, 64)
            y.move({value})
        """
    case = first_case(bare_op(impl, "(x > 0).float()", rows=16))
    assert (case.status == "pass", words in case.message) == (not words, True), case.message


@pytest.mark.parametrize(("depth", "found"), [(1, [("small-matmul", "warning")]), (16, [])])
def test_a_product_over_one_element_is_below_the_cubes_size(bare_op, first_case, depth, found):
    impl = f"""
        @jit
        def kernel(x: pypto.Tensor([16, {depth}], F32), y: pypto.Tensor([16, 16], F32)):
            pypto.set_cube_tile_shapes([16, 16], [16, 16], [16, 16])
            y.move(pypto.matmul(x, x, F32, b_trans=True))

        def bare_wrapper(x):
            y = torch.empty(16, 16)
            kernel(x, y)
            return y
        """
    case = first_case(bare_op(impl, "x @ x.T", input={"shape": [16, depth], "dtype": "float32"}))
    assert (case.status, rules(case)) == ("pass", found), case.message


@pytest.mark.parametrize(("last", "is_bad"), [(15, False), (16, True), (-1, True)])
def test_an_index_outside_its_axis_is_an_error_and_is_left_as_it_was(bare_op, first_case, last, is_bad):
    impl = f"""
        @jit
        def kernel(x: pypto.Tensor([], F32), at: pypto.Tensor([], pypto.DT_INT32), y: pypto.Tensor([], F32)):
            pypto.set_vec_tile_shapes(16, 64)
            y.move(pypto.index_select(x, 0, at) + 1.0)

        def bare_wrapper(x):
            y, at = torch.empty_like(x), torch.tensor([*range(15), {last}], dtype=torch.int32)
            kernel(x, at, y)
            assert at[-1] == {last}
            return y
        """
    case = first_case(bare_op(impl, rows=16))
    assert (case.status, rules(case)) == (("fail", [("bad-index", "error")]) if is_bad else ("pass", [])), case.message
    assert not case.step, "the wrapper's assertion held"


PRODUCT = """
    @jit
    def kernel(x: pypto.Tensor([16, 64], pypto.DT_BF16), y: pypto.Tensor([16, 16], F32)):
        pypto.set_vec_tile_shapes(16, 64)
        pypto.set_cube_tile_shapes([16, 16], [64, 64], [16, 16])
        y.move(pypto.matmul(x, x, F32, b_trans=True) * {factor})

    def bare_wrapper(x):
        y = torch.empty(16, 16)
        kernel(x, y)
        return y
    """


@pytest.mark.parametrize(
    ("golden", "factor", "code", "is_blamed"),
    [
        ("(x @ x.T).float()", 1.0, 1, True),
        ("(x @ x.T).float()", 1.1, 1, False),
        ("x.float() @ x.float().T", 1.0, 0, False),
    ],
)
def test_a_golden_that_rounds_is_blamed_only_if_the_kernel_is_right(bare_op, command, golden, factor, code, is_blamed):
    folder = bare_op(PRODUCT.format(factor=factor), golden, rows=16, dtype="bfloat16", atol=1e-4, rtol=1e-4)
    result, output = command("verify", folder, "--run_mode", "cpu")
    assert (result, "the golden's own rounding, at " in output, "bare_golden.py:3" in output) == (
        code,
        *[is_blamed] * 2,
    )


@pytest.mark.parametrize(("head", "status"), [("0", "fail"), ("h", "pass")])
def test_full_tries_two_where_every_case_has_one_head(bare_op, verify_op, head, status):
    impl = f"""
        @jit
        def kernel(x: pypto.Tensor([pypto.STATIC, 16, 64], F32), y: pypto.Tensor([pypto.STATIC, 16, 64], F32)):
            pypto.set_vec_tile_shapes(1, 16, 64)
            for h in pypto.loop(x.shape[0]):
                pypto.assemble(pypto.view(x, [1, 16, 64], [{head}, 0, 0]) + 1.0, [h, 0, 0], y)
        """
    folder = bare_op(impl, spec="inputs:\n  x: {shape: [H, 16, 64], dtype: float32}")
    (folder / "test_cases.json").write_text('{"test_cases": [{"id": "one", "shape": {"H": 1}}]}')
    assert (verify_op(folder).status, verify_op(folder, full=True, levels=[2]).status) == ("pass", status)


@pytest.mark.parametrize(("first", "found"), [(0, []), (1, [("overlapping-writes", "warning")])])
def test_a_scatter_along_rows_may_not_repeat_an_index(bare_op, first_case, first, found):
    impl = f"""
        @jit
        def kernel(x: pypto.Tensor([], F32), at: pypto.Tensor([], pypto.DT_INT64), y: pypto.Tensor([], F32)):
            pypto.set_vec_tile_shapes(16, 64)
            y.move(pypto.scatter(x + 1.0, 1, at, pypto.full([16, 8], 2.0, F32)))

        def bare_wrapper(x):
            y = torch.empty_like(x)
            kernel(x, torch.tensor([[{first}, *range(1, 8)]] * 16), y)
            return y
        """
    case = first_case(bare_op(impl, f"(x + 1).index_fill(1, torch.arange({first}, 8), 2)", rows=16))
    assert (case.status, rules(case)) == ("pass", found), case.message


@pytest.mark.parametrize(("size", "found"), [(1e3, []), (1e8, [("inexact-range", "warning")])])
def test_the_remainder_of_large_integers_is_not_promised(bare_op, first_case, size, found):
    impl = f"""
        @jit
        def kernel(x: Rows(), y: Rows(pypto.DT_INT32)):
            for start, v in blocks(x):
                y[start:, :] = pypto.remainder(pypto.cast(v * {size}, pypto.DT_INT32), 7)

        def bare_wrapper(x):
            y = torch.empty_like(x, dtype=torch.int32)
            kernel(x, y)
            return y
        """
    case = first_case(bare_op(impl, f"(x * {size}).int() % 7"))
    assert (case.status, rules(case)) == ("pass", found), case.message


def test_a_product_gives_only_some_dtypes(bare_op, first_case):
    impl = """
        @jit
        def kernel(x: pypto.Tensor([], pypto.DT_INT8), y: pypto.Tensor([], F32)):
            pypto.set_cube_tile_shapes([32, 32], [64, 64], [32, 32])
            y.move(pypto.matmul(x, x, F32, b_trans=True))

        def bare_wrapper(x):
            y = torch.empty(32, 32)
            kernel(x, y)
            return y
        """
    case = first_case(bare_op(impl, "x.float() @ x.float().T", rows=32, dtype="int8"))
    assert "cannot give DT_FP32; ask for DT_INT32" in case.message


def test_a_product_of_fp32_may_be_bf16_as_in_upstreams_models(bare_op, first_case):
    impl = """
        @jit
        def kernel(x: pypto.Tensor([], F32), y: pypto.Tensor([], pypto.DT_BF16)):
            pypto.set_cube_tile_shapes([32, 32], [64, 64], [32, 32])
            y.move(pypto.matmul(x, x, pypto.DT_BF16, b_trans=True))

        def bare_wrapper(x):
            y = torch.empty(32, 32, dtype=torch.bfloat16)
            kernel(x, y)
            return y
        """
    case = first_case(bare_op(impl, "(x @ x.T).bfloat16()", rows=32))
    assert case.status == "pass", case.message


def storing_twice(stores, options=""):
    return f"""
        @jit
        def kernel(x: Rows(), y: Rows()):
            pypto.set_vec_tile_shapes(16, 64)
            for block in pypto.loop(x.shape[0] // 16):
                for step in pypto.loop({options or 1}):
                    v, at = pypto.view(x, [16, 64], [block * 16, 0]), [block * 16, 0]
                    {stores}
        """


NEXT_BLOCK = "pypto.view(x, [16, 64], [(block + step + 1) % 4 * 16, 0])"


@pytest.mark.parametrize(
    ("impl", "status"),
    [
        (storing_twice("pypto.assemble(v * 0.0, at, y); pypto.assemble(v + 1.0, at, y)"), "pass"),
        (storing_twice("pypto.assemble(v + 1.0, at, y); pypto.assemble(v * 0.0, at, y)"), "fail"),
        (storing_twice(f"pypto.assemble({NEXT_BLOCK} + 1.0, at, y)", "4, unroll_list=[4]"), "pass"),
        (
            storing_twice(
                "pypto.assemble(v * 0.0, at, y); pypto.assemble(v + 1.0, at, y)", "x.shape[0] - 62, unroll_list=[4, 1]"
            ),
            "pass",
        ),
        (storing_twice("pypto.assemble([(v * 0.0, at), (v + 1.0, at)], y, parallel=True)"), "pass"),
    ],
    ids=["right one last", "wrong one last", "unrolled", "what unrolling leaves over", "a parallel list"],
)
def test_two_stores_to_one_place_run_in_order_and_are_warned_of(bare_op, first_case, impl, status):
    case = first_case(bare_op(impl, rows=64))
    assert (case.status, rules(case)) == (status, [("overlapping-writes", "warning")]), case.message


def test_stores_that_partly_overlap_are_never_called_wrong_for_their_order(bare_op, first_case):
    half = "pypto.assemble(pypto.view(v, [8, 64], [8, 0]) * 0.0, [block * 16 + 8, 0], y)"
    case = first_case(bare_op(storing_twice(f"{half}; pypto.assemble(v + 1.0, at, y)"), rows=64))
    if PYPTO == "0.2.0":
        assert (case.status, rules(case)) == ("pass", [("overlapping-writes", "warning")]), case.message
    else:
        assert (case.status, "two stores that partly overlap" in case.message) == ("error", True), case.message


def test_iterations_that_store_to_one_place_still_fail(bare_op, first_case):
    case = first_case(bare_op(storing_twice("pypto.assemble(v + 1.0, [0, 0], y)"), rows=64))
    assert (case.status, ("overlapping-writes", "warning") in rules(case)) == ("fail", True), case.message
