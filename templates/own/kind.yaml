{# An operator that starts from the user's own code. `found` is what scaffold/own_code/ learnt about it. #}
summary:
  en: {{ (found.summary or "Computes what " ~ op.name ~ "_golden computes.") | json }}
  zh: 计算结果以 `{{ op.name }}_golden` 为准。
formula: {{ found.call | json }}
meanings: {{ found.meanings | json }}
limits:
  en: The shapes in SPEC.md and the cases were worked out from the code; change them to those that you need.
  zh: SPEC.md 和用例中的形状由代码推断而来，请按实际需要修改。
complexity: {{ found.complexity }}
dtypes: [{{ found.dtype }}]
tolerance: {}

manifest:
  p0_shapes: {{ found.p0_shapes | flow }}
  dynamic_axes: {{ found.axes | flow }}
  shape_constraints: {{ found.constraints | flow }}
  default_params: {{ found.scalars | flow }}
  inputs: {{ found.inputs | flow }}
  outputs: {{ found.outputs | flow }}

cases: {{ found.cases | flow }}

design:
  compute_kind: {{ ("mixed" if found.tile_shapes | length > 1 else found.tile_shapes | list | first | default(none)) | flow }}
  tile_shapes: {{ found.tile_shapes | flow }}
  api:
    - [{{ op.name }}_golden, {{ op.name }}_wrapper]
  tiling: The kernel sets its tile shapes in `{{ op.name }}_impl.py`.
  loops: {{ ("Dynamic axes: " ~ found.axes | join(", ") ~ "." if found.axes else "No axis is dynamic.") | json }}
  decomposition: One module, compared end to end.
