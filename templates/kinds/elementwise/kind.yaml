{% import "row_blocks.jinja" as row_blocks %}
summary:
  en: Adds a scaled residual to x and applies ReLU, returning both the activation and the sum.
  zh: 将缩放后的残差加到 x 上再做 ReLU，同时返回激活值与求和结果。
formula: |
  h = x + alpha * residual
  y = max(h, 0)
meanings:
  x: The input, one row a token
  residual: What is added to it
  alpha: The residual's scale
  y: The activation
  h: The sum before the activation
limits:
  en: N is fixed when the kernel is compiled, at the size in SPEC.md; only M is dynamic.
  zh: N 在编译时固定，大小见 SPEC.md；只有 M 是动态轴。
complexity: 0.1

manifest:
  p0_shapes: [[100, N]]
  dynamic_axes: [M]
  dynamic_axes_ranges: {M: [1, 65536]}
  shape_constraints: [N == 128]
  default_params: {alpha: 0.5}
  inputs:
    x: {shape: [M, N], dtype: {{ op.dtype.torch }}}
    residual: {shape: [M, N], dtype: {{ op.dtype.torch }}}
  outputs:
    y: {shape: [M, N], dtype: {{ op.dtype.torch }}}
    h: {shape: [M, N], dtype: {{ op.dtype.torch }}}
  roofline: {flops: 3 * M * N, bytes: {{ 4 * op.dtype.size }} * M * N}

workload: {M: 4096}

cases:
{{ row_blocks.cases(typical=100, block=16) }}

design:
  compute_kind: vector
  tile_shapes: {vector: [[8, 128]]}
  api:
    - [x + alpha * residual, x_block + residual_block * alpha]
    - [torch.relu, pypto.relu]
  tiling: |
    A vector tile is 8 rows of 128: 4 KiB in fp32, far below the 192 KiB unified buffer.
{{ row_blocks.loops() }}
  decomposition: One module is enough, as there is no reduction, matmul or loop-carried state.
