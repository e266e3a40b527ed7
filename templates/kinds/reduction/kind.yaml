{% import "row_blocks.jinja" as row_blocks %}
summary:
  en: Softmax over the last axis, with each row's maximum taken off first so that nothing overflows.
  zh: 沿最后一维计算 softmax，先减去每行的最大值以避免溢出。
formula: |
  y[i, j] = exp(x[i, j] - max(x[i, :])) / sum(exp(x[i, :] - max(x[i, :])))
meanings:
  x: The scores, one distribution a row
  y: The probabilities; each row sums to 1
limits:
  en: N is fixed when the kernel is compiled, at the size in SPEC.md; only M is dynamic.
  zh: N 在编译时固定，大小见 SPEC.md；只有 M 是动态轴。
complexity: 0.2

manifest:
  p0_shapes: [[100, N]]
  dynamic_axes: [M]
  dynamic_axes_ranges: {M: [1, 65536]}
  shape_constraints: [N == 128]
  inputs:
    x: {shape: [M, N], dtype: {{ op.dtype.torch }}}
  outputs:
    y: {shape: [M, N], dtype: {{ op.dtype.torch }}}
  roofline: {flops: 5 * M * N, bytes: {{ 2 * op.dtype.size }} * M * N}

workload: {M: 4096}

cases:
{{ row_blocks.cases(typical=100, block=16) }}

design:
  compute_kind: vector
  tile_shapes: {vector: [[8, 128]]}
  api:
    - [Tensor.amax, pypto.amax]
    - [torch.exp, pypto.exp]
    - [Tensor.sum, pypto.sum]
  tiling: |
    A vector tile is 8 rows of 128, and PyPTO reduces a wider row across tiles. A reduced axis must be a multiple of 32 bytes.
{{ row_blocks.loops() }}
  decomposition: One module is enough, as both reductions stay inside a block and no state is carried between blocks.
