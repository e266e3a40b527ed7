"""Run the benchmarks and print a Markdown table. Exits 1 if a target is missed."""

import argparse
import importlib
import sys

NAMES = (
    *("verify_speed", "watch_speed", "comparator_speed", "interpreter_scale", "launch_speed"),
    *("library_speed", "bisect_speed", "lint_speed", "call_speed", "tuning", "detection"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"from {', '.join(NAMES)}; all by default")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is called {unknown.pop()}")
    print("| What | Measured | Target |\n|---|---|---|")
    all_met = True
    for name in names:
        for what, measured, target, met in importlib.import_module(name).measure():
            print(f"| {what} | {measured} | {target}{'' if met else ' (missed)'} |", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
