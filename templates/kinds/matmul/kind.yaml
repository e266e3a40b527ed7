{% import "row_blocks.jinja" as row_blocks %}
summary:
  en: A linear layer with bias, accumulated in fp32.
  zh: 带偏置的线性层，以 fp32 累加。
formula: |
  y = x @ weight.T + bias
meanings:
  x: The input, one row a token
  weight: One row an output feature, as in `torch.nn.Linear`
  bias: One value an output feature
  y: The output features
limits:
  en: K and N are fixed when the kernel is compiled, at the sizes in SPEC.md; only M is dynamic.
  zh: K 与 N 在编译时固定，大小见 SPEC.md；只有 M 是动态轴。
complexity: 0.3

# The order of the additions differs between kernel and golden, which shows in sums near zero.
tolerance: {rtol: {{ op.dtype.rtol | flow }}, atol: 1.0e-4}

manifest:
  p0_shapes: [[100, K]]
  dynamic_axes: [M]
  dynamic_axes_ranges: {M: [1, 65536]}
  shape_constraints: [K == 128, N == 64]
  inputs:
    x: {shape: [M, K], dtype: {{ op.dtype.torch }}}
    weight: {shape: [N, K], dtype: {{ op.dtype.torch }}}
    bias: {shape: [N], dtype: {{ op.dtype.torch }}}
  outputs:
    y: {shape: [M, N], dtype: {{ op.dtype.torch }}}
  roofline: {flops: 2 * M * K * N + M * N, bytes: {{ op.dtype.size }} * (M * K + N * K + N + M * N)}

workload: {M: 4096}

cases:
{{ row_blocks.cases(typical=100, block=32) }}

design:
  compute_kind: mixed
  tile_shapes: {vector: [[16, 64]], cube: [[[32, 32], [128, 128], [64, 64]]]}
  api:
    - [x @ weight.T, "pypto.matmul(..., b_trans=True)"]
    - [product + bias, product + bias_row]
  tiling: |
    A cube tile gives the L0 and L1 sizes of m, k and n; those of k and n are multiples of 16. A tile of the
    weight (32 KiB in fp32) fits the 64 KiB L0B buffer. The bias is added in vector tiles of 16 rows.
{{ row_blocks.loops() }}
  decomposition: One module is enough, as there is one matmul and no loop-carried state.
