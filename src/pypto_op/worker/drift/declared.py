"""In a child process: comparing the values that the user chose, as file checkpoints or in a snapshot manifest.

The user says that each pair means the same, so every difference is a drift, even if the outputs match.
"""

import dataclasses
import re
from collections.abc import Iterable
from typing import get_args

from pypto_op.records.cases import CaseRequest
from pypto_op.records.drift import Findings, Unpaired, ValueStatus
from pypto_op.records.outcome import Site
from pypto_op.spec.snapshots import BUFFER_PREFIX, Intermediate, ProbePoint, Snapshots
from pypto_op.worker.device import Device
from pypto_op.worker.drift import describe, inspection
from pypto_op.worker.drift.alignment.placement import Placement
from pypto_op.worker.drift.alignment.series import Series, split
from pypto_op.worker.drift.experiment import Experiment
from pypto_op.worker.drift.values import Captured
from pypto_op.worker.numerics.compare import dtype_name

_ORDER = re.compile(r"^(\d+)_")


def compare_checkpoints(experiment: Experiment) -> Findings:
    names = sorted(dict.fromkeys(value.name for value in experiment.kernel if value.label is not None), key=_order)
    counterparts: dict[str, list[Captured]] = {name: [] for name in names}
    strays: dict[Site, Unpaired] = {}
    for value in experiment.golden:
        if value.label is not None and (named := _as_checkpoint(value, names)):
            counterparts[named.name].append(named)
        elif value.label is not None:
            reason = "the kernel saves nothing by that name"
            strays.setdefault(value.site, Unpaired(value.name, value.site.line, "golden", reason))
    findings = _compare(experiment, counterparts, "the golden saves no golden_{}.pt")
    findings.unpaired += strays.values()
    return findings


def compare_snapshots(device: Device, snapshots: Snapshots) -> Findings:
    experiment = Experiment(
        device, CaseRequest(snapshots.operator, snapshots.instrumented, *snapshots.case), in_buffers=True
    )
    points = {entry.name: get_args(ProbePoint).index(entry.probe_point) for entry in snapshots.manifest.intermediates}
    experiment.kernel.sort(key=lambda value: points[value.name])
    stated = snapshots.manifest.tolerance
    if stated.atol is not None or stated.rtol is not None:
        experiment.policy = dataclasses.replace(
            experiment.policy, stated=[stated, *experiment.policy.stated], is_for_intermediates=True
        )
    offered = inspection.offered_values(experiment.loaded, snapshots.module, experiment.inputs) or {}
    counterparts = {}
    for entry in snapshots.manifest.intermediates:
        given = inspection.find(offered, entry.name)
        whole = [] if given is None else [Captured(entry.name, Site("", 0), (), given)]
        counterparts[entry.name] = whole or _at_probe_point(entry, experiment.golden)
    findings = _compare(experiment, counterparts, "the golden has no {} at this point; give a golden_expression")
    findings.notes += _manifest_mismatches(snapshots, experiment.kernel)
    return findings


def _compare(experiment: Experiment, counterparts: dict[str, list[Captured]], if_missing: str) -> Findings:
    findings = Findings()
    saved = [value for value in experiment.kernel if value.label is not None and value.name in counterparts]
    paired: dict[Series, Placement] = {}
    for name, golden in counterparts.items():
        kernel = split(value for value in saved if value.name == name)
        paired |= experiment.pairing.pair(kernel, golden, is_declared=True, strict=kernel)
        shapes = f"the golden's shape is {list(golden[0].tensor.shape)}" if golden else ""
        for series in (each for each in kernel if each not in paired):
            reason = (
                f"its shape is {list(series.first.tensor.shape)}, and {shapes}" if golden else if_missing.format(name)
            )
            findings.unpaired.append(Unpaired(name, series.first.site.line, "kernel", reason))
        if not kernel:
            findings.unpaired.append(Unpaired(name, 0, "kernel", "the kernel saved no elements for it"))
    differences = experiment.differences(paired)
    wrong = [value for value in saved if value in differences and differences[value].problem]
    # A checkpoint takes no part in the data flow, but shares its parents with the value that it copies.
    tainted = _descendants(experiment.kernel, wrong)
    first = None
    if wrong:
        first = min((value for value in wrong if value.passes == wrong[0].passes), key=lambda value: _order(value.name))
        findings.first_drift = describe.drift(first, differences[first].problem)
    for placement in paired.values():
        onset = next((value for value in placement.spots if differences[value].problem), None)
        is_heir = onset in tainted and onset is not first
        status: ValueStatus = "matches" if onset is None else "inherits" if is_heir else "drifts"
        findings.values.append(describe.compared(placement, differences, status, onset))
    return findings


def _descendants(values: list[Captured], wrong: list[Captured]) -> set[Captured]:
    originals = {parent for value in wrong for parent in value.parents if _is_copy(value, parent)}
    found: set[Captured] = set()
    for value in values:
        if any(parent in found or (parent in originals and not _is_copy(value, parent)) for parent in value.parents):
            found.add(value)
    return found


def _is_copy(checkpoint: Captured, parent: Captured) -> bool:
    return checkpoint.label is not None and checkpoint.parents == [parent] and checkpoint.block == parent.block


def _order(name: str) -> float:
    prefix = _ORDER.match(name)
    return int(prefix[1]) if prefix else float("inf")


def _as_checkpoint(value: Captured, names: list[str]) -> Captured | None:
    """The golden's `2_scores_5` is the kernel's `2_scores_$idx` with idx=5. It may leave out the prefix."""
    longest_first = sorted(names, key=len, reverse=True)
    spellings = [(name, name) for name in longest_first] + [(name, _ORDER.sub("", name)) for name in longest_first]
    for name, spelling in spellings:
        parts = [re.escape(part) for part in spelling.split("_")]
        if numbers := re.fullmatch(r"((?:_?\d+)*)_".join(parts) + r"((?:_?\d+)*)", value.name):
            label = tuple(map(int, re.findall(r"\d+", " ".join(numbers.groups()))))
            return dataclasses.replace(value, name=name, label=label)
    return None


def _at_probe_point(entry: Intermediate, golden: list[Captured]) -> list[Captured]:
    """The golden's values that could be meant: a variable has other values before, in and after its loop."""
    name = entry.golden_name
    values = [value for value in golden if value.name == name and value.label is None]
    if len(series := split(values)) < 2 or entry.probe_point == "inside_nt_loop" or name.startswith(BUFFER_PREFIX):
        return values
    if entry.probe_point == "after_nt_loop":
        return next(each.values for each in series if each.values[-1] is values[-1])
    in_loop = max(series, key=lambda each: each.depth)
    return series[max(series.index(in_loop) - 1, 0) if in_loop.depth > series[0].depth else -1].values


def _manifest_mismatches(snapshots: Snapshots, kernel: list[Captured]) -> Iterable[str]:
    """Where the manifest no longer describes the kernel. The values are compared as they really are."""
    first = {value.name: value for value in reversed(kernel) if value.label is not None}
    for entry in snapshots.manifest.intermediates:
        if value := first.get(entry.name):
            sizes = zip(entry.shape, value.block, strict=False)
            if len(entry.shape) != len(value.block) or any(isinstance(a, int) and a != b for a, b in sizes):
                yield f"{entry.name} has the shape {list(value.block)} in the kernel, and {entry.shape} in the manifest"
            if entry.dtype not in (None, dtype_name(value.tensor)):
                yield f"{entry.name} is {dtype_name(value.tensor)} in the kernel, and {entry.dtype} in the manifest"
