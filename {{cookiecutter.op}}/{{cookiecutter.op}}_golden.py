{% set op = describe(cookiecutter) %}
{% if op.is_adopted is undefined %}
{% include op.partials ~ "/golden.py.jinja" %}
{% endif %}
