"""No source may crash the linter or keep it running."""

import ast
import copy
import random

import pytest
from lint.linting import SAMPLES, lint, rules, variants

from pypto_op.lint import examples

SOURCES = {f"{number}/{sample.name}": sample.read_text() for number, sample in enumerate(SAMPLES)} | {
    f"{title}/demo_impl.py": source for name in ("violations", "working") for title, source in variants(name).items()
}
ODD_EXPRESSIONS = "None ... -1 0 1e999 2**200 1j b'' '' () [] {} [[]] x.shape x[()] x[None] x[::0] (yield) lambda:x x.T"


def mutated(source, donors, rng):
    """The source with a few nodes dropped, swapped, or replaced by those of other programs."""
    tree = ast.parse(source)
    for _ in range(rng.randint(1, 4)):
        parent = rng.choice([node for node in ast.walk(tree) if node._fields])
        field = rng.choice(parent._fields)
        child = getattr(parent, field, None)
        if isinstance(child, ast.expr):
            setattr(parent, field, copy.deepcopy(rng.choice(donors[ast.expr])))
        elif isinstance(child, list) and child and isinstance(child[0], ast.expr | ast.stmt):
            kind = ast.expr if isinstance(child[0], ast.expr) else ast.stmt
            position = rng.randrange(len(child))
            child[position : position + rng.randint(0, 1)] = copy.deepcopy(rng.sample(donors[kind], rng.randint(0, 2)))
            if rng.random() < 0.2:
                rng.shuffle(child)
    try:
        return ast.unparse(tree)
    except (ValueError, IndexError, AttributeError):  # the mutation broke the tree's own rules
        return source[: rng.randrange(len(source))]


@pytest.fixture(scope="module")
def donors():
    texts = [*SOURCES.values(), *ODD_EXPRESSIONS.split() * 100]
    nodes = [node for text in texts for node in ast.walk(ast.parse(text))]
    return {kind: [node for node in nodes if isinstance(node, kind)] for kind in (ast.expr, ast.stmt)}


@pytest.mark.parametrize("seed", range(4))
def test_mutated_source_never_crashes_it(seed, donors, tmp_path):
    rng = random.Random(seed)
    files = {name: mutated(source, donors, rng) for name, source in SOURCES.items()}
    findings = lint(tmp_path, files, target_version="master" if seed == 3 else "0.2.0")
    assert rules(findings).count("syntax-error") < len(files) / 2  # most mutants reached the analysis
    assert all(found.line >= 1 and found.column >= 1 and found.message for found in findings)


def chain(count, body):
    return "\n".join(f"def f{n}(x):\n    return {body.format(f'f{n + 1}')}" for n in range(count))


@pytest.mark.parametrize(
    "files",
    [
        examples.impl("out[:] = ping(x)", before="def ping(x):\n    return pong(x)\ndef pong(x):\n    return ping(x)"),
        examples.impl("out[:] = f0(x)", before=chain(20, "{0}(x) + {0}(x) + {0}(x)")),
        examples.impl("out[:] = f0(x)", before=chain(500, "{0}(x)")),
        examples.impl("out[:] = x" + ".exp()" * 400),
        {"demo_impl.py": "#" * (9 << 20)},
    ],
    ids=["mutual recursion", "exponential calls", "deep calls", "deep expression", "huge file"],
)
def test_what_cannot_be_followed_is_said_so(files, tmp_path):
    assert [(found.rule, found.severity) for found in lint(tmp_path, files)] == [("too-complex", "warning")]


def test_what_python_cannot_compile_is_a_syntax_error(tmp_path):
    assert rules(lint(tmp_path, examples.impl("out[:] = " + "(" * 500 + "x" + ")" * 500))) == ["syntax-error"]
    assert rules(lint(tmp_path, examples.impl("out[:] = " + "-" * 50_000 + "x"))) == ["syntax-error"]


@pytest.mark.parametrize(
    "before",
    [
        "A = 9 ** 9 ** 9 ** 9 << 10 ** 30",
        "A = [0] * 10**12 + list(range(10**30))",
        "A = 'a' * 10**12",
        "A = [1]\n" + "A = A + A\nA = [*A, *A]\nA += A\n" * 60,
        "A = 3\n" + "A = A * A\n" * 60,
        "A = []\nA.append(A)\nB = A if unknown else [A]\nunknown(A)",
        "".join(f"{' ' * n}for i in (1, 2):\n" for n in range(19)) + " " * 19 + "A = 1",
        "A = " + " + ".join(["1"] * 2000),
    ],
    ids=["power", "list", "string", "doubling", "squaring", "cycle", "nested loops", "long sum"],
)
def test_large_values_are_never_built(before, tmp_path):
    files = examples.impl("x.exp()", examples.ADD_ONE, before=before)
    assert set(rules(lint(tmp_path, files))) - {"too-complex"} == {"discarded-result"}
