{% set op = describe(cookiecutter) %}
"""The inputs of one case in test_cases.json, on the CPU. Their shapes, dtypes and ranges come from SPEC.md."""

import pypto_op

PRIMARY_INPUT_ORDER = pypto_op.input_names(__file__)


def make_inputs(case: dict) -> dict:
{% if op.input_changes is defined %}
    inputs = pypto_op.random_inputs(__file__, case)
    {{ op.input_changes | trim | indent(4) }}
    return inputs
{% else %}
    """Random values. Replace here any input that needs more structure."""
    return pypto_op.random_inputs(__file__, case)
{% endif %}
