"""Many prepared steps in one commit, which none of them can spoil for the others."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from bpmnkit.errors import BpmnkitError, StoreError
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.step import Stale

T = TypeVar("T")


def commit_together(steps: Mapping[T, Work], commit: Callable[[list[T]], object]) -> list[T]:
    """Call `commit` with groups of the steps, at best once. Returns those that are left to be replayed."""
    group, siblings, roots = [], [], set[str]()
    for step, work in steps.items():
        if roots.isdisjoint(work.versions):
            roots.update(work.versions)
            group.append(step)
        else:  # it has read the version that another of its family is about to replace
            siblings.append(step)
    return _losers(group, commit) + siblings if group else []


def _losers(group: list[T], commit: Callable[[list[T]], object]) -> list[T]:
    """A commit does not say whose fault its failure is, so the group is halved until that step is alone."""
    try:
        commit(group)
    except StoreError:
        raise
    except (Stale, BpmnkitError):
        half = len(group) // 2
        return _losers(group[:half], commit) + _losers(group[half:], commit) if half else group
    return []
