"""A rule's documentation, for `--explain` and for docs/lint-rules.md."""

import difflib

from pypto_op.lint.rule import Rule

_LANGUAGES = {"py": "python", "md": "markdown"}


def traits(rule: Rule) -> str:
    notes = {
        "up to PyPTO 9.1": rule.old_front_end_only,
        "operator files only": rule.is_convention,
        "off by default": not rule.is_default,
    }
    return ", ".join([rule.severity, *(note for note, holds in notes.items() if holds)])


def explanation(rule: Rule) -> str:
    """Markdown that also reads well in a terminal."""
    parts = [
        f"## {rule.name}",
        f"Severity: {traits(rule)}.",
        rule.summary,
        f"Fix: {rule.fix}",
    ]
    changed = [name for name in rule.bad | rule.good if rule.bad.get(name) != rule.good.get(name)]
    for label, files, others in (("Bad", rule.bad, rule.good), ("Good", rule.good, rule.bad)):
        for name in changed:
            if name in files:
                excerpt = _excerpt(files[name], others.get(name, ""))
                fence = "````" if "```" in excerpt else "```"
                parts.append(
                    f"{label} (`{name}`):\n\n{fence}{_LANGUAGES.get(name.rpartition('.')[2], '')}\n{excerpt}\n{fence}"
                )
            else:
                parts.append(f"{label}: there is no `{name}`.")
    return "\n\n".join(parts) + "\n"


def _excerpt(text: str, other: str) -> str:
    """The top-level definitions of `text` that differ from `other`; all of it if none do."""
    blocks, other_blocks = text.strip().split("\n\n\n"), other.strip().split("\n\n\n")
    changes = difflib.SequenceMatcher(None, blocks, other_blocks).get_opcodes()
    differing = [block for tag, start, stop, _, _ in changes if tag != "equal" for block in blocks[start:stop]]
    return "\n\n\n".join(differing or blocks)
