summary:
  en: The gated delta rule for one head, a linear attention that carries its state from one chunk of tokens to the next.
  zh: 单头门控 Delta 规则：一种线性注意力，状态在相邻的 token 分块之间传递。
formula: |
  q[t], k[t] are scaled to unit length, and S starts at 0. For each token t:
      S      = exp(gate[t]) * S
      delta  = beta[t] * (v[t] - k[t] @ S)
      S      = S + outer(k[t], delta)
      out[t] = q[t] @ S
  final_state = S
meanings:
  q: The queries
  k: The keys
  v: The values
  gate: The logarithm of the share of the state that each token keeps
  beta: How strongly each token writes its value
  out: What each query reads from the state
  final_state: The state after the last token
limits:
  en: One head, the state starts at 0, and D is fixed at the size in SPEC.md; only T is dynamic.
  zh: 仅支持单头，初始状态为 0，D 固定，大小见 SPEC.md；只有 T 是动态轴。
complexity: 4.3

manifest:
  p0_shapes: [[100, D]]
  dynamic_axes: [T]
  dynamic_axes_ranges: {T: [1, 65536]}
  shape_constraints: [D == 64]
  inputs:
    q: {shape: [T, D], dtype: {{ op.dtype.torch }}}
    k: {shape: [T, D], dtype: {{ op.dtype.torch }}}
    v: {shape: [T, D], dtype: {{ op.dtype.torch }}}
    gate: {shape: [T, 1], dtype: {{ op.dtype.torch }}, range: [-8, 0]}
    beta: {shape: [T, 1], dtype: {{ op.dtype.torch }}, range: [0, 1]}
  outputs:
    out: {shape: [T, D], dtype: {{ op.dtype.torch }}}
    final_state: {shape: [D, D], dtype: float32}
  roofline: {flops: 7 * T * D * D, bytes: {{ op.dtype.size }} * T * (4 * D + 2) + 4 * D * D}

input_changes: |
  inputs["gate"] /= 160  # A slow decay, so that the state still matters several chunks later.

workload: {T: 2048}

cases:
  - {id: L0_smoke, level: 0, shape: {T: 5}}
  - {id: L1_typical, level: 1, shape: {T: 100}}
  - {id: L2_whole_chunks, level: 2, shape: {T: 192}}
  - {id: L3_one_token_tail, level: 3, shape: {T: 33}}
  - id: L5_cancellation_stress_residual
    level: 5
    shape: {T: 64}
    cancellation_stress:
      target: v
      expression: v_chunk - predicted
      {# No v can come closer than one step of its dtype. #}
      relative_gap: {{ {"fp32": "1.0e-5", "fp16": "1.0e-3", "bf16": "8.0e-3"}[op.dtype.short] }}
      seed: 7

modules:
  - name: normalise
    description: Queries and keys scaled to unit length, which keeps the recurrence stable
    inputs: {q: primary, k: primary}
    outputs:
      q_unit: {shape: [T, D], dtype: float32}
      k_unit: {shape: [T, D], dtype: float32}
  - name: state_update
    description: The decays, each token's delta, and the state carried across chunks
    inputs: {k_unit: module_1, v: primary, gate: primary, beta: primary}
    outputs:
      delta: {shape: [T, D], dtype: float32}
      final_state: {shape: [D, D], dtype: float32}
  - name: readout
    description: What each query reads from the carried state and from the deltas of its own chunk
    inputs: {q_unit: module_1, k_unit: module_1, delta: module_2, gate: primary}
    outputs:
      out: {shape: [T, D], dtype: {{ op.dtype.torch }}}

design:
  compute_kind: mixed
  tile_shapes: {vector: [[64, 128]], cube: [[[128, 128], [128, 128], [128, 128]]]}
  api:
    - ["@", pypto.matmul]
    - [Tensor.tril, pypto.where]
    - [Tensor.cumsum, pypto.matmul]
    - [torch.linalg.solve_triangular, invert]
    - [torch.exp, pypto.exp]
    - [Tensor.sum, pypto.sum]
    - [torch.cat, pypto.assemble]
  tiling: |
    One cube tile or vector tile holds a whole chunk of the default size. Tiles do not depend on `chunk`.
  loops: |
    One loop walks T in chunks of `chunk` tokens; `valid_shape` trims the last chunk and its masks.
    It carries `state`, written with `[:] =`, as a plain `=` would not carry it.
    The Python loop in `invert` is unrolled at compile time, into two matmuls for each doubling of the block.
  decomposition: >
    A carried state and a dozen matmuls put the complexity far past the 1.3 that one module allows.
    The cuts fall before and after the recurrence, where the values belong to tokens and so do not depend on the chunk size.
    Module 2 holds all that is carried, and the subtractive pair `v_chunk - predicted`, which
    `L5_cancellation_stress_residual` drives to cancel.
