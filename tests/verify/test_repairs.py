"""Kernels that PyPTO's stock interpreter misjudges. Each has a twin that is wrong on a device, and must fail."""

from dataclasses import dataclass, field

import pytest
from versions import PYPTO, by_version


@dataclass
class Twins:
    impl: str
    right: str  # the twin has `wrong` in place of this
    wrong: str
    golden: str = "x + 1"
    options: dict = field(default_factory=dict)
    stored_whole_by: tuple = ()  # the versions whose compiled graph stores even the right one's tail as a whole block


def elementwise(expression, x="F32", y="F32", output=""):
    allocation = f"y = torch.empty(x.shape, dtype={output or 'x.dtype'})"
    return f"""
        @jit
        def kernel(x: Rows({x}), y: Rows({y})):
            for start, v in blocks(x):
                pypto.assemble({expression}, [start, 0], y)

        def bare_wrapper(x):
            {allocation}
            kernel(x, y)
            return y
        """


def to_int8(saturation):
    half = "pypto.cast(v * 128.0, pypto.DT_FP16)"
    cast = f"pypto.cast({half}, pypto.DT_INT8, pypto.CastMode.CAST_TRUNC, pypto.SaturationMode.{saturation})"
    return elementwise(cast, y="pypto.DT_INT8", output="torch.int8")


FILLING_A_STAGE = """
    @jit
    def kernel(x: pypto.Tensor([], F32), y: pypto.Tensor([], F32)):
        pypto.set_vec_tile_shapes(16, 64)
        stage = pypto.tensor([32, 64], F32, "stage")
        for i in pypto.loop(2):
            pypto.assemble(pypto.view(x, [16, 64], [i * 16, 0]) + 1.0, [i * 16, 0], stage)"""
MOVE_AFTER_A_LOOP = f"""{FILLING_A_STAGE}
        y.move(stage)
    """
WRITE_THROUGH_A_RESHAPE = """
    @jit
    def kernel(x: Rows(), y: pypto.Tensor([pypto.DYNAMIC, 2, 32], F32)):
        alias = pypto.reshape(y, [x.shape[0], 64], inplace=True)
        for start, v in blocks(x):
            pypto.assemble(v + 1.0, [start, 0], alias)

    def bare_wrapper(x):
        y = torch.empty(len(x), 2, 32)
        kernel(x, y)
        return y.view(x.shape)
    """
RESHAPE_IN_THE_FILLING_LOOP = f"""{FILLING_A_STAGE}
            y.move(pypto.reshape(stage, [2, 16, 64], inplace=True))

    def bare_wrapper(x):
        y = torch.empty(2, 16, 64)
        kernel(x, y)
        return y.view(x.shape)
    """
BITS_OF_A_COLUMN_TAIL = """
    @jit
    def kernel(x: Rows(), y: Rows(pypto.DT_INT8, 256)):
        pypto.set_vec_tile_shapes(16, 256)
        for j in pypto.loop(2):
            v = pypto.view(x, [16, 40], [0, j * 40], valid_shape=[16, (64 - j * 40).min(40)])
            pypto.assemble(pypto.view(v + 0.0, dtype=pypto.DT_INT8), [0, j * 160], y)

    def bare_wrapper(x):
        y = torch.empty(16, 256, dtype=torch.int8)
        kernel(x, y)
        return y
    """
ACCUMULATOR_ON_A_TAIL = """
    @jit
    def kernel(x: Rows(), y: Rows()):
        for start, v in blocks(x):
            total = pypto.full([16, 64], 0.0, F32)
            for _ in pypto.loop(3):
                total[:] = v + total
            rows = (x.shape[0] - start).min(16)
            pypto.assemble(pypto.view(total, [16, 64], [0, 0], valid_shape=[rows, 64]), [start, 0], y)
    """
ACCUMULATOR_OF_TWO_BRANCHES = """
    @jit
    def kernel(x: Rows(), y: Rows()):
        pypto.set_vec_tile_shapes(16, 64)
        for i in pypto.loop((x.shape[0] + 15) // 16):
            total = pypto.tensor([16, 64], F32)
            for j in pypto.loop(3):
                v = pypto.view(x, [16, 64], [i * 16, 0], valid_shape=[(x.shape[0] - i * 16).min(16), 64])
                if pypto.is_loop_begin(j):
                    total[:] = v + 0.0
                else:
                    total[:] = total * 2.0 + v
                if pypto.is_loop_end(j):
                    pypto.assemble(total, [i * 16, 0], y)
    """
KV_CACHE = """
    @jit
    def kernel(x: Rows(), slots: Rows(pypto.DT_INT32, 1), y: pypto.Tensor([4, 16, 1, 64], F32)):
        flat = pypto.reshape(y, [64, 64], inplace=True)
        for start, v in blocks(x):
            where = pypto.view(slots, [16, 1], [start, 0], valid_shape=[(x.shape[0] - start).min(16), 1])
            y.move(pypto.scatter_update(flat, -2, where, v))

    def bare_wrapper(x):
        y = torch.ones(4, 16, 1, 64)
        kernel(x, torch.arange(len(x), 0, -1, dtype=torch.int32).view(-1, 1), y)
        return y.view(64, 64)
    """
BF16 = "pypto.DT_BF16"


def storing(*statements):
    stores = "\n                ".join(statements)
    return f"""
        @jit
        def kernel(x: Rows(), y: Rows()):
            for start, v in blocks(x):
                left, right = (pypto.view(v, [16, 32], [0, 0], valid_shape=[rows, 32]) + 1.0,
                               pypto.view(v, [16, 32], [0, 32], valid_shape=[rows, 32]) + 1.0)
                {stores}
        """


TWINS = {
    "a list of stores": Twins(
        storing("pypto.assemble([(left, [start, 0]), (right, [start, 32])], y)"), "(right,", "(left,"
    ),
    "concat of tails": Twins(
        storing("pypto.assemble(pypto.concat([left, right], -1), [start, 0], y)"), "[left, right]", "[right, left]"
    ),
    "concat of tails, summed down the rows": Twins(
        storing(
            "both = pypto.view(pypto.concat([left, right], -1), [16, 64], [0, 0], valid_shape=[rows, 64])",
            "pypto.assemble(v + 1.0 + pypto.sum(both, 0, True) * 0.0, [start, 0], y)",
        ),
        "[16, 64], [0, 0], valid_shape=[rows, 64])",
        "[16, 64], [0, 0], valid_shape=[16, 64])",
    ),
    "reshape of a tail": Twins(
        storing(
            "total = pypto.sum(pypto.reshape(v * 0.0, [32, 32], valid_shape=[rows * 2, 32]), 0, True)",
            "pypto.assemble([(left + total, [start, 0]), (right, [start, 32])], y)",
        ),
        ", valid_shape=[rows * 2, 32]",
        "",
    ),
    "var down a tail": Twins(elementwise("v + 1.0 + pypto.var(v, [1], keepdim=True) * 0.0"), "v, [1]", "v, [0]"),
    "var of a tail": Twins(
        elementwise("v * pypto.var(v, [1], keepdim=True)"),
        "keepdim=True",
        "correction=0, keepdim=True",
        "x * x.var(1, keepdim=True)",
    ),
    "expand of a tail to a whole block": Twins(
        elementwise("v + pypto.expand_clone(pypto.amax(v, 1, True), [16, 64])"),
        "pypto.amax",
        "pypto.amin",
        "x + x.amax(1, True)",
    ),
    "a list of stores that overlap": Twins(
        storing("pypto.assemble([(v * 0.0, [start, 0]), (v + 1.0, [start, 0])], y)"),
        "(v * 0.0, [start, 0]), (v + 1.0, [start, 0])",
        "(v + 1.0, [start, 0]), (v * 0.0, [start, 0])",
    ),
    "a list of stores, and then a plain one": Twins(
        storing("pypto.assemble([(left, [start, 0])], y, parallel=True)", "pypto.assemble(right, [start, 32], y)"),
        "assemble(right,",
        "assemble(left,",
    ),
    "a list of stores into what it has read": Twins(
        storing(
            "pypto.assemble([(left, [start, 0]), (v * 0.0, [start, 0])], y)",
            "stored = pypto.view(y, [16, 64], [start, 0], valid_shape=[rows, 64])",
            "pypto.assemble([(stored + v + 1.0, [start, 0])], y)",
        ),
        "v * 0.0",
        "v * 0.5",
    ),
    "move after a loop": Twins(MOVE_AFTER_A_LOOP, "loop(2)", "loop(1)", options={"rows": 32}),
    "write through a reshape": Twins(WRITE_THROUGH_A_RESHAPE, "[start, 0], alias", "[0, 0], alias"),
    "write to a reshaped copy": Twins(
        WRITE_THROUGH_A_RESHAPE, "reshape(y, [x.shape[0], 64], inplace=True)", "tensor([48, 64], F32)"
    ),
    "reshape in the filling loop": Twins(RESHAPE_IN_THE_FILLING_LOOP, "loop(2)", "loop(1)", options={"rows": 32}),
    "bits of a column tail": Twins(
        BITS_OF_A_COLUMN_TAIL, "[16, 40], [0, j * 40]", "[16, 40], [0, j * 39]", "x.view(torch.int8)", {"rows": 16}
    ),
    "chain of bf16": Twins(
        elementwise("(v + 256.0) - 256.0", BF16, BF16), "- 256.0", "- 255.0", "x.clone()", {"dtype": "bfloat16"}
    ),
    "chain of bf16 with a cast in it": Twins(
        elementwise("(v + 256.0) - 256.0", BF16, BF16),
        "(v + 256.0)",
        f"pypto.cast(pypto.cast(v, F32) + 256.0, {BF16})",
        "x.clone()",
        {"dtype": "bfloat16"},
    ),
    "sigmoid on a tail": Twins(
        elementwise("pypto.sigmoid(v)"), "sigmoid(v)", "sigmoid(v * -1.0)", "x.sigmoid()", stored_whole_by=("9.1.0",)
    ),
    "rms_norm on a tail": Twins(
        elementwise("pypto.rms_norm(v)"),
        "rms_norm(v)",
        "rms_norm(v, epsilon=0.01)",
        "x * (x.square().mean(-1, True) + 1e-6).rsqrt()",
    ),
    "full on a tail": Twins(
        elementwise("v + pypto.full([16, 64], 1.0, F32)"), "1.0, F32)", "1.0, F32, valid_shape=[4, 64])"
    ),
    "accumulator on a tail": Twins(ACCUMULATOR_ON_A_TAIL, "loop(3)", "loop(2)", "x * 3"),
    "accumulator of two branches": Twins(
        ACCUMULATOR_OF_TWO_BRANCHES, "total * 2.0 + v", "total + v", "x * 7", stored_whole_by=("9.1.0", "master")
    ),
    "padding behind a view": Twins(
        elementwise("v + pypto.sum(pypto.view(pypto.exp(v), [16, 64], [0, 0], valid_shape=[rows, 64]), 0, True)"),
        "valid_shape=[rows, 64]",
        "valid_shape=[16, 64]",
        "torch.cat([block + block.exp().sum(0) for block in x.split(16)])",
    ),
    "fp8 output": Twins(
        elementwise("pypto.cast(v, pypto.DT_FP8E4M3)", y="pypto.DT_FP8E4M3", output="torch.float8_e4m3fn"),
        "cast(v,",
        "cast(v * 1.05,",
        "x.to(torch.float8_e4m3fn)",
        {"spec": "chips: [A5]"},
    ),
    "saturation": Twins(to_int8("ON"), "Mode.ON", "Mode.OFF", "(x * 128).half().trunc().clamp(-128, 127).char()"),
    "wrapping": Twins(to_int8("OFF"), "Mode.OFF", "Mode.ON", "(x * 128).half().trunc().int().char()"),
    "ties": Twins(
        elementwise("pypto.cast(pypto.cast(pypto.floor(v) + 0.5, pypto.DT_INT32, pypto.CastMode.CAST_ROUND), F32)"),
        "CAST_ROUND",
        "CAST_RINT",
        "x.floor() + (x >= 0)",
    ),
    "default cast to an integer": Twins(
        elementwise("pypto.cast(pypto.cast(v * 4.0, pypto.DT_INT32), F32)"),
        "DT_INT32",
        "DT_INT32, pypto.CastMode.CAST_RINT",
        "(x * 4).trunc()",
    ),
    "full of a run-time scalar": Twins(
        elementwise("v + pypto.cast(pypto.full([16, 64], start, pypto.DT_INT32), F32)"),
        "64], start,",
        "64], start * 0,",
        "x + (torch.arange(len(x)) // 16 * 16).view(-1, 1)",
    ),
    "KV cache": Twins(
        KV_CACHE,
        "slots, [16, 1], [start, 0]",
        "slots, [16, 1], [0, 0]",
        "torch.ones(64, 64).index_copy(0, torch.arange(len(x), 0, -1), x)",
    ),
    "cumsum of integers on a tail": Twins(
        elementwise("pypto.cumsum(v, 1)", "pypto.DT_INT32", "pypto.DT_INT64", "torch.int64"),
        "cumsum(v, 1)",
        "cumsum(v, 0)",
        "x.cumsum(1)",
        {"dtype": "int32"},
    ),
}
TWINS |= {
    f"fp8 {ours}": Twins(
        elementwise(f"pypto.cast(pypto.cast(v, pypto.DT_FP8{ours}), F32)"),
        f"FP8{ours}",
        f"FP8{other}",
        f"x.to(torch.float8_{theirs}).float()",
        {"spec": "chips: [A5]"},
    )
    for ours, other, theirs in [("E4M3", "E5M2", "e4m3fn"), ("E5M2", "E4M3", "e5m2")]
}


@pytest.mark.parametrize("name", TWINS)
def test_the_right_kernel_passes_and_its_twin_fails(bare_op, first_case, name):
    twins = TWINS[name]
    right = first_case(bare_op(twins.impl, twins.golden, **twins.options))
    if PYPTO in twins.stored_whole_by:
        assert (right.status, "past the end" in right.message) == ("fail", True), right.message
        assert "right operand of a whole block" in str(right.findings)
        return
    assert (right.status, right.findings) == ("pass", []), right.message

    assert twins.impl.count(twins.right) == 1
    wrong = first_case(bare_op(twins.impl.replace(twins.right, twins.wrong), twins.golden, **twins.options))
    assert wrong.status == "fail", wrong.message
    assert not all(leaf.all_close for leaf in wrong.leaves), wrong.message


@pytest.mark.parametrize(("weight", "status"), [("x[:32]", "pass"), ("x[1:33]", "fail")])
def test_a_weight_in_the_nz_format_keeps_its_values(bare_op, first_case, weight, status):
    impl = f"""
        import torch_npu

        torch.npu.config.allow_internal_format = True
        NZ = pypto.Tensor([32, 64], pypto.DT_FP16, format=pypto.TileOpFormat.TILEOP_NZ)

        @jit
        def kernel(x: Rows(), w: NZ, y: Rows(width=32)):
            pypto.set_vec_tile_shapes(16, 64)
            pypto.set_cube_tile_shapes([16, 16], [64, 64], [32, 32])
            for start, v in blocks(x):
                pypto.assemble(pypto.matmul(pypto.cast(v, pypto.DT_FP16), w, F32, b_trans=True), [start, 0], y)

        def bare_wrapper(x):
            y = torch.empty(len(x), 32, device=x.device)
            kernel(x, torch_npu.npu_format_cast({weight}.half(), 29), y)
            return y
        """
    assert first_case(bare_op(impl, "x.half().float() @ x[:32].half().float().T", atol=1e-4)).status == status


def test_a_matmul_whose_scale_the_interpreter_ignores_gets_no_verdict(bare_op, first_case):
    impl = """
        @jit
        def kernel(x: pypto.Tensor([64, 64], pypto.DT_FP16), y: pypto.Tensor([64, 64], pypto.DT_INT8)):
            pypto.set_vec_tile_shapes(16, 64)
            pypto.set_cube_tile_shapes([64, 64], [64, 64], [64, 64])
            y.move(pypto.matmul(x, x, pypto.DT_INT8, extend_params={"scale": 0.5}))

        def bare_wrapper(x):
            y = torch.empty(64, 64, dtype=torch.int8)
            kernel(x, y)
            return y
        """
    case = first_case(bare_op(impl, "(x.float() @ x.float()).to(torch.int8)", rows=64, dtype="float16"))
    said = by_version("Errcode", "cannot judge a matmul that scales", "cannot judge a matmul that scales")
    assert (case.status, said in case.message) == ("error", True), case.message


@pytest.mark.parametrize(
    "stores",
    [
        ["pypto.assemble(both * 1.0, [start, 0], y)"],
        ["pypto.assemble(both, [start, 0], y)"] * 2,
        ["pypto.assemble(pypto.expand_clone(pypto.amax(v, 1, True), [16, 64]), [start, 0], y)"],
    ],
    ids=["concat, then arithmetic", "concat, used twice", "expand"],
)
def test_a_tail_that_the_compiler_makes_whole_is_stored_past_the_end(bare_op, first_case, stores):
    case = first_case(bare_op(storing("both = pypto.concat([left, right], -1)", *stores)))
    assert (case.status, "writes y[32:48, 0:64], past the end" in case.message) == ("fail", True), case.message


@pytest.mark.parametrize(
    ("product", "outcome"),
    [
        ("v * ones", ("pass", [])),
        ("pypto.view(ones * v, [16, 64], [0, 0], valid_shape=[rows, 64])", ("pass", [])),
        ("ones * v", by_version(("pass", ["warning"]), ("fail", ["hint"]), ("fail", ["hint"]))),
    ],
)
def test_a_tail_on_the_right_of_a_whole_block_may_lose_its_valid_shape(bare_op, first_case, product, outcome):
    impl = storing(
        "pypto.set_vec_tile_shapes(8, 64)",
        "ones = pypto.full([16, 64], 1.0, F32)",
        f"pypto.assemble(v + 1.0 + pypto.sum({product}, 0, True) * 0.0, [start, 0], y)",
    )
    case = first_case(bare_op(impl))
    assert (case.status, [each.severity for each in case.findings]) == outcome, case.message
