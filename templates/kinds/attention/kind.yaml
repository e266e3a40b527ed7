summary:
  en: Flash attention for one head, with an online softmax, so that the whole score matrix is never stored.
  zh: 单头 Flash Attention，使用在线 softmax，无需保存完整的分数矩阵。
formula: |
  out = softmax(q @ transpose(k) / sqrt(D)) @ v
meanings:
  q: The queries
  k: The keys
  v: The values, one for each key
  out: For each query, the values averaged by their attention weights
limits:
  en: One head, no mask, and D is fixed at the size in SPEC.md; M and N are dynamic.
  zh: 仅支持单头、无掩码，D 固定，大小见 SPEC.md；M 和 N 是动态轴。
complexity: 1.33

manifest:
  p0_shapes: [[100, D], [150, D], [150, D]]
  dynamic_axes: [M, N]
  dynamic_axes_ranges: {M: [1, 65536], N: [1, 65536]}
  shape_constraints: [D == 64]
  inputs:
    q: {shape: [M, D], dtype: {{ op.dtype.torch }}}
    k: {shape: [N, D], dtype: {{ op.dtype.torch }}}
    v: {shape: [N, D], dtype: {{ op.dtype.torch }}}
  outputs:
    out: {shape: [M, D], dtype: {{ op.dtype.torch }}}
  roofline: {flops: 4 * M * N * D + 5 * M * N, bytes: {{ 2 * op.dtype.size }} * (M + N) * D}

workload: {M: 1024, N: 1024}

cases:
  - {id: L0_smoke, level: 0, shape: {M: 5, N: 7}}
  - {id: L1_typical, level: 1, shape: {M: 100, N: 150}}
  - {id: L2_whole_blocks, level: 2, shape: {M: 128, N: 256}}
  - {id: L3_one_query_one_key_tail, level: 3, shape: {M: 1, N: 65}}

modules:
  - name: scores
    description: The scaled product of a block of queries and a block of keys
    inputs: {q: primary, k: primary}
    outputs:
      scores: {shape: [M, N], dtype: float32}
  - name: online_softmax
    description: Each row's running maximum and sum of exponentials, carried across key blocks
    inputs: {scores: module_1}
    outputs:
      row_max: {shape: [M, 1], dtype: float32}
      row_sum: {shape: [M, 1], dtype: float32}
  - name: weighted_values
    description: The running sum of weighted values, divided by the row's sum at the end
    inputs: {scores: module_1, row_max: module_2, row_sum: module_2, v: primary}
    outputs:
      out: {shape: [M, D], dtype: {{ op.dtype.torch }}}

design:
  compute_kind: mixed
  tile_shapes: {vector: [[64, 128]], cube: [[[128, 128], [128, 128], [128, 128]]]}
  api:
    - ["@", pypto.matmul]
    - [Tensor.split, pypto.view]
    - [Tensor.amax, pypto.amax]
    - [torch.maximum, pypto.maximum]
    - [torch.exp, pypto.exp]
    - [Tensor.sum, pypto.sum]
    - [torch.cat, pypto.assemble]
  tiling: |
    One cube tile or vector tile holds a whole block of the default size. Tiles do not depend on `block`.
    The weights stay in fp32 for the second matmul. Casting them to a 16-bit dtype suits the cube unit better, but needs a
    tolerance of about 1e-2.
  loops: |
    The outer loop walks M and the inner one N, both in blocks of `block` rows; `valid_shape` trims the last block of each.
    The inner loop carries `row_max`, `row_sum` and `acc`, written with `[:] =`, as a plain `=` would not carry them.
  decomposition: >
    Two matmuls and two reductions that cross blocks make the complexity 4 / 3, past the 1.3 that one module allows.
    The cuts fall where cube work hands over to vector work and back, and no boundary depends on the block size.
    A wrong transpose or key tail then shows in module 1, a wrong running maximum or sum in module 2, and a wrong
    accumulator in module 3.
