"""The valid shape of a tail block that leaves a loop or a branch. Each verdict follows the stock compiled graph."""

import pytest
from versions import by_version


@pytest.mark.parametrize(
    ("stored", "golden", "said"),
    [
        ("v", "x + 0", "past the end"),
        ("v + 1.0", "x + 1", by_version("past the end", None, None)),  # a result keeps its recorded valid shape
        ("tail(x, start) + pypto.sum(v, 0, True)", "torch.cat([b + b.sum(0) for b in x.split(16)])", "not finite"),
        ("tail(x, start) + pypto.sum(v, 1, True)", "x + x.sum(1, True)", None),
        (
            "pypto.matmul(tail(x, start), pypto.matmul(v, v, F32, a_trans=True), F32)",
            "torch.cat([b @ (b.T @ b) for b in x.split(16)])",
            "not finite",
        ),
    ],
    ids=["stored", "added to", "summed across its padding", "summed along its rows", "multiplied across its padding"],
)
def test_a_tail_block_from_an_outer_loop_is_whole_as_in_the_compiled_kernel(bare_op, first_case, stored, golden, said):
    impl = f"""
        def tail(x, start):
            return pypto.view(x, [16, 64], [start, 0], valid_shape=[(x.shape[0] - start).min(16), 64])

        @jit
        def kernel(x: Rows(), y: Rows()):
            for start, v in blocks(x):
                for _ in pypto.loop(1):
                    pypto.set_cube_tile_shapes([16, 16], [16, 16], [64, 64])
                    pypto.assemble({stored}, [start, 0], y)
        """
    case = first_case(bare_op(impl, golden))
    assert case.status == ("fail" if said else "pass"), case.message
    assert not said or (said in case.message and "view it again with valid_shape" in str(case.findings))


def test_a_valid_shape_past_the_block_and_a_tensor_declared_empty_are_no_faults(bare_op, first_case):
    impl = """
        @jit
        def kernel(x: Rows(), y: Rows()):
            pypto.set_vec_tile_shapes(16, 64)
            for i in pypto.loop((x.shape[0] + 15) // 16):
                result = pypto.tensor()
                result.move(pypto.view(x, [16, 64], [i * 16, 0], valid_shape=[x.shape[0] - i * 16, 64]) + 1.0)
                pypto.assemble(pypto.view(result, [16, 64], [0, 0]), [i * 16, 0], y)
        """
    case = first_case(bare_op(impl))
    assert case.status == "pass", case.message


WHOLE = "pypto.view(x, [16, 64], [start.min(16), 0], valid_shape=[16, 64]) + 1.0"  # right for the first two blocks
TAIL = "v + 1.0"
COLUMN_SUMS = "torch.cat([b + (b + 1).sum(0) for b in x.split(16)])"


def branching(condition, first, second, stored):
    return f"""
        @jit
        def kernel(x: Rows(), last: pypto.Tensor([3], pypto.DT_INT32), y: Rows()):
            for start, v in blocks(x):
                chosen = pypto.tensor([16, 64], F32)
                if {condition}:
                    chosen[:] = {first}
                else:
                    chosen[:] = {second}
                pypto.assemble({stored}, [start, 0], y)

        def bare_wrapper(x):
            y = torch.empty_like(x)
            kernel(x, torch.tensor([0, 0, 1], dtype=torch.int32), y)
            return y
        """


@pytest.mark.parametrize(
    ("condition", "first", "second", "is_right"),
    [
        ("pypto.is_loop_end(i)", TAIL, WHOLE, True),
        ("rows == 16", WHOLE, TAIL, True),
        ("last[i] == 0", WHOLE, TAIL, True),
        ("pypto.is_loop_begin(i)", TAIL, WHOLE, False),
        ("last[i] == 0", TAIL, WHOLE, False),
        ("rows < 16", WHOLE, TAIL, False),
    ],
    ids=["tail first", "tail second", "chosen by data", "whole second", "whole by data", "whole first"],
)
def test_a_store_has_the_valid_shape_of_the_branch_that_ran(bare_op, first_case, condition, first, second, is_right):
    case = first_case(bare_op(branching(condition, first, second, "chosen")))
    assert (case.status, "past the end" in case.message) == (("pass", False) if is_right else ("fail", True)), case


@pytest.mark.parametrize(
    ("stored", "golden", "said"),
    [
        ("chosen * 1.0", "x + 1", by_version(None, None, "past the end")),
        ("pypto.view(chosen, [16, 64], [0, 0], valid_shape=[rows, 64]) * 1.0", "x + 1", None),
        ("v + pypto.sum(chosen, 0, True)", COLUMN_SUMS, None),
        ("v + pypto.sum(chosen * 1.0, 0, True)", COLUMN_SUMS, by_version(None, None, "not finite")),
        (
            "v + pypto.sum(pypto.view(chosen, [16, 64], [0, 0], valid_shape=[16, 64]), 0, True)",
            COLUMN_SUMS,
            "not finite",
        ),
    ],
    ids=["multiplied", "viewed again", "summed", "multiplied and summed", "viewed whole"],
)
def test_master_records_what_follows_an_if_for_its_first_branch(bare_op, first_case, stored, golden, said):
    case = first_case(bare_op(branching("rows == 16", WHOLE, TAIL, stored), golden))
    assert case.status == ("fail" if said else "pass"), case.message
    assert not said or (said in case.message and "view it again with valid_shape" in str(case.findings))


LEFT, RIGHT = (f"pypto.view(x, [16, 32], [start, {at}], valid_shape=[rows, 32]) + 1.0" for at in (0, 32))
BOTH = f"pypto.concat([{LEFT}, {RIGHT}], -1)"


@pytest.mark.parametrize(
    ("first", "second", "stored", "is_right"),
    [
        (BOTH, BOTH, "chosen", True),
        (WHOLE, BOTH, "chosen", True),
        (BOTH, TAIL, "chosen", True),
        (BOTH, WHOLE, "chosen", False),
        (BOTH, BOTH, "chosen * 1.0", False),
    ],
    ids=["in both", "in the second", "in the first", "whole in the second", "multiplied"],
)
def test_a_concat_that_a_branch_assigns_is_stored_as_tails(bare_op, first_case, first, second, stored, is_right):
    case = first_case(bare_op(branching("rows == 16", first, second, stored)))
    assert (case.status, "past the end" in case.message) == (("pass", False) if is_right else ("fail", True)), case


def in_each_block(*lines):
    body = "".join(f"\n                {line}" for line in lines)
    return f"""
        @jit
        def kernel(x: Rows(), y: Rows()):
            for start, v in blocks(x):{body}
        """


STORE = "pypto.assemble(both, [start, 0], y)"


@pytest.mark.parametrize(
    ("lines", "is_right"),
    [
        ([f"both = {BOTH}", "if rows == 16:", f"    {STORE}", "else:", f"    {STORE}"], True),
        (
            [
                f"left, right = {LEFT}, {RIGHT}",
                "if rows > 0:",
                "    both = pypto.concat([left, right], -1)",
                f"    {STORE}",
            ],
            True,
        ),
        ([f"both = {BOTH}", "if rows < 16:", f"    {STORE}", STORE], False),
        ([f"both = {BOTH}", "for _ in pypto.loop(1):", f"    {STORE}"], False),
    ],
    ids=["stored by either branch", "of operands from before", "stored twice on one path", "stored by another loop"],
)
def test_a_concat_is_stored_as_tails_if_each_path_only_stores_it(bare_op, first_case, lines, is_right):
    case = first_case(bare_op(in_each_block(*lines)))
    assert (case.status, "past the end" in case.message) == (("pass", False) if is_right else ("fail", True)), case


def chosen_size(last):
    return ["if pypto.is_loop_end(i):", f"    size = {last}", "else:", "    size = 16"]


COMPUTED = "pypto.assemble(pypto.view(x, [16, 64], [start, 0], valid_shape=[size, 64]) + 1.0, [start, 0], y)"


@pytest.mark.parametrize(
    "lines",
    [[COMPUTED], ["if i == 0:", "    for _ in pypto.loop(1):", f"        {COMPUTED}", "else:", f"    {COMPUTED}"]],
    ids=["right after it", "beside a branch with a loop"],
)
def test_arithmetic_on_a_valid_shape_that_an_if_chose_gets_no_verdict_on_master(bare_op, first_case, lines):
    case = first_case(bare_op(in_each_block(*chosen_size("rows"), *lines)))
    assert case.status == by_version("pass", "pass", "error"), case.message
    assert case.status == "pass" or "an `if` chose" in case.message


@pytest.mark.parametrize(("last", "status"), [("rows", "pass"), ("rows - 1", "fail")])
@pytest.mark.parametrize(
    "lines",
    [
        ["pypto.assemble(pypto.view(v + 1.0, [16, 64], [0, 0], valid_shape=[size, 64]), [start, 0], y)"],
        [
            "for j in pypto.loop(size):",
            "    pypto.assemble(pypto.view(x, [1, 64], [start + j, 0]) + 1.0, [start + j, 0], y)",
        ],
        ["if size == rows:", "    pypto.assemble(v + 1.0, [start, 0], y)"],
    ],
    ids=["a view that is only stored", "a loop's count", "a condition"],
)
def test_a_scalar_that_an_if_chose_has_the_value_of_the_branch_that_ran(bare_op, first_case, lines, last, status):
    case = first_case(bare_op(in_each_block(*chosen_size(last), *lines)))
    assert case.status == status, case.message


@pytest.mark.parametrize(("size", "said"), [("left.max(0)", None), ("left", ".max(0)")])
def test_a_block_after_the_last_row_needs_a_valid_size_of_zero(bare_op, first_case, size, said):
    impl = f"""
        @jit
        def kernel(x: Rows(), y: Rows()):
            pypto.set_vec_tile_shapes(16, 64)
            for i in pypto.loop(4):
                left = (x.shape[0] - i * 16).min(16)
                pypto.assemble(pypto.view(x, [16, 64], [i * 16, 0], valid_shape=[{size}, 64]) + 1.0, [i * 16, 0], y)
        """
    case = first_case(bare_op(impl))
    assert case.status == ("fail" if said else "pass") and (said or "") in case.message, case.message
