import re
from collections.abc import Iterator

from pypto_op.errors import UserError
from pypto_op.lint.folder import Folder
from pypto_op.lint.rule import Problem, Rule

SECTIONS = {
    "overview and formula": "overview|formula|概述|公式|简介",
    "layout": "layout|structure|files|目录|文件",
    "how to run": "run|usage|运行|使用",
    "verification entry": "verif|test|验证|测试",
    "performance": "performance|性能",
    "known limits": "limit|限制|局限",
}

rule = Rule(
    "readme-sections",
    "warning",
    f"An operator's README has these sections, in Chinese or English: {', '.join(SECTIONS)}.",
    "Add the sections.",
    bad={"README.md": "# demo\n\n## Overview and formula\n"},
    good={"README.md": "# demo\n" + "".join(f"\n## {title.capitalize()}\n" for title in SECTIONS)},
    fails_on_pypto=False,
    is_convention=True,
)


@rule.on(Folder)
def check(folder: Folder) -> Iterator[Problem]:
    from pypto_op.spec.text import read_text

    path = folder.operator.path / "README.md"
    if not path.is_file():
        return
    try:
        prose = re.sub(r"(?ms)^```.*?^```", "", read_text(path))
    except UserError as error:
        yield Problem(str(error), path=path, fix="Fix the file.")
        return
    headings = "\n".join(re.findall(r"(?m)^ {0,3}#+(.*)", prose))
    if missing := [title for title, words in SECTIONS.items() if not re.search(words, headings, re.IGNORECASE)]:
        yield Problem(f"there is no section on: {', '.join(missing)}", path=path)
