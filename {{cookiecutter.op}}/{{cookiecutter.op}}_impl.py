{% set op = describe(cookiecutter) %}
{% if op.is_adopted is undefined %}
{% include op.partials ~ "/impl.py.jinja" %}
{% endif %}
