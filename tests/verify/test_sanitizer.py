import pytest


def kernel(*body):
    head = "@jit\ndef kernel(x: Rows(), y: Rows()):\n    pypto.set_vec_tile_shapes(16, 64)\n"
    return head + "".join(f"    {line}\n" for line in body)


def source_of(finding):
    with open(finding.site.file) as file:
        return file.read().splitlines()[finding.site.line - 1]


LOOP = "for i in pypto.loop(2):"
VIEW = "pypto.view(x, [16, 64], [i * 16, 0])"
STORE = f"    y[i * 16 : i * 16 + 16, :] = {VIEW} + 1.0"


@pytest.mark.parametrize(
    ("line", "message", "iteration"),
    [
        ("v = pypto.view(x, [16, 64], [i * 17, 0], valid_shape=[16, 64])", "reads x[17:33, 0:64], past the end", "i=1"),
        ("v = pypto.view(x, [16, 64], [0, 8 * i], valid_shape=[16, 64])", "past the end of axis 1", "i=1"),
        ("v = x[i * 16 - 1 : i * 16 + 15, :]", "reads x[-1:15, 0:64], before the start", "i=0"),
        (f"y[i * 17 : i * 17 + 16, :] = {VIEW} + 1.0", "writes y[17:33, 0:64]", "i=1"),
        (f"y.assemble({VIEW} + 1.0, [0, 8 - 8 * i])", "writes y[0:16, 8:72], past the end of axis 1", "i=0"),
    ],
)
def test_an_access_past_an_edge_fails_even_if_the_values_are_right(bare_op, first_case, line, message, iteration):
    case = first_case(bare_op(kernel(LOOP, f"    {line}", STORE), rows=32))
    (finding,) = (finding for finding in case.findings if finding.kind == "out_of_bounds")
    assert case.status == "fail"
    assert message in finding.message
    assert (source_of(finding).strip(), finding.iteration) == (line, iteration)


def test_a_view_that_pypto_clamps_is_no_fault(bare_op, first_case):
    case = first_case(bare_op(kernel(LOOP, STORE), rows=21))
    assert (case.status, case.findings) == ("pass", [])


@pytest.mark.parametrize(
    ("stored", "golden", "status"),
    [
        ("v - pypto.sum(v, 0, True)", "torch.cat([block - block.sum(0) for block in x.split(16)])", "pass"),
        ("v", "x.clone()", "fail"),
    ],
)
def test_an_operation_cuts_a_valid_shape_to_its_block_and_a_copy_does_not(bare_op, first_case, stored, golden, status):
    view = "    v = pypto.view(x, [16, 64], [i * 16, 0], valid_shape=[x.shape[0] - i * 16, 64])"
    case = first_case(bare_op(kernel("for i in pypto.loop(3):", view, f"    y[i * 16 :, :] = {stored}"), golden))
    assert (case.status, "more than its block" in case.message) == (status, status == "fail"), case.message


def test_an_unwritten_region_is_placed(bare_op, first_case):
    (finding,) = first_case(bare_op(kernel(LOOP, STORE), rows=37)).findings
    assert "y[32:37, 0:64] is never written" in finding.message
    assert source_of(finding).strip() == STORE.strip()


def test_reading_what_was_never_written_fails_though_it_reads_as_zero(bare_op, first_case):
    impl = kernel(
        "t = pypto.tensor([32, 64], F32)",
        "for i in pypto.loop(1):",
        "    pypto.assemble(pypto.full([16, 64], 0.0, F32), [0, 0], t)",
        LOOP,
        f"{STORE} + t[i * 16 : i * 16 + 16, :]",
    )
    case = first_case(bare_op(impl, rows=32))
    assert (case.status, case.leaves[0].all_close) == ("fail", True)
    assert "iteration i=1: reads t[16:32, 0:64], of which 1024 elements were never written" in case.message


def test_two_iterations_writing_one_region_is_a_warning(bare_op, first_case):
    impl = kernel("for i in pypto.loop(3):", "    y[i * 8 : i * 8 + 16, :] = x[i * 8 : i * 8 + 16, :] + 1.0")
    case = first_case(bare_op(impl, rows=32))
    assert (case.status, [(f.kind, f.iteration) for f in case.findings]) == ("pass", [("overlapping_writes", "i=1")])


@pytest.mark.parametrize(("submits", "kinds"), [(False, ["unordered_read"]), (True, [])])
def test_reading_another_iterations_write_needs_a_submit(bare_op, first_case, submits, kinds):
    impl = kernel(
        "t = pypto.tensor([32, 64], F32)",
        f"for i in pypto.loop(2, submit_before_loop={submits}):",
        f"    t[i * 16 : i * 16 + 16, :] = {VIEW} * 0.0",
        "    for j in pypto.loop(1):",
        f"    {STORE} + t[0:16, :]",
    )
    case = first_case(bare_op(impl, rows=32))
    assert (case.status, [finding.kind for finding in case.findings]) == ("pass", kinds)


@pytest.mark.parametrize("unroll", ["[1]", "[2, 1]"])
def test_a_temporary_may_be_filled_and_read_in_one_body(bare_op, first_case, unroll):
    lines = [
        f"for i in pypto.loop(3, unroll_list={unroll}):",
        "    t = pypto.tensor([16, 64], F32)",
        f"    pypto.assemble({VIEW} + 1.0, [0, 0], t)",
        "    pypto.assemble(pypto.view(t, [16, 64], [0, 0]) + 0.0, [i * 16, 0], y)",
    ]
    case = first_case(bare_op(kernel(*lines), rows=48))
    assert (case.status, case.findings) == ("pass", []), case.message


def test_a_temporary_keeps_nothing_from_the_iteration_before(bare_op, first_case):
    impl = """
        @jit
        def kernel(x: Rows(), y: Rows()):
            for start, v in blocks(x):
                t = pypto.tensor([16, 64], F32)
                pypto.assemble(v * 2.0, [0, 0], t)
                pypto.assemble(v + pypto.sum(pypto.view(t, [16, 64], [0, 0]), 0, True), [start, 0], y)
        """
    case = first_case(bare_op(impl, "torch.cat([block + 2 * block.sum(0) for block in x.split(16)])"))
    assert (case.status, "704 elements were never written" in case.message) == ("fail", True), case.message
