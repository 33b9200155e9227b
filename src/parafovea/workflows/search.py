"""`parafovea search`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from parafovea.compute.arrays import Device
from parafovea.experiment.searching.results import SearchResults
from parafovea.experiment.searching.run import paper_experiment, run_search
from parafovea.observers.searching.settings import PolicyName
from parafovea.report.content import Report
from parafovea.workflows.experiments import ExperimentLike, resolve, run_and_save
from parafovea.workflows.output import checked_folder

JOURNAL = ".unfinished-search"


def search(
    experiment: ExperimentLike = None,
    *,
    trials: int | None = None,
    policy: PolicyName | Sequence[PolicyName] | None = None,
    replay: str | Path | None = None,
    bounds: Sequence[str] | None = None,
    seed: int | None = None,
    changes: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    device: Device | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> SearchResults:
    """A simulated reader moves its eyes and scrolls through `trials` images, half of them with the signal.

    `experiment` is as for `predict`; by default that of Lago 2017, at the paper's two contrasts. Several policies are
    run on the same images. `replay` is recorded gaze, and `bounds` names observers to scan over every location.
    With `out`, that folder gets the report, and an interrupted run resumes.
    """
    folder = checked_folder(out)
    policies = [policy] if isinstance(policy, str) else list(dict.fromkeys(policy or (["replay"] if replay else [])))
    options = {
        "trials": trials,
        "seed": seed,
        "searcher.policy": policies[0] if len(policies) == 1 else None,
        "sweep.searcher.policy": policies if len(policies) > 1 else None,
        "searcher.replay": replay,
        "searcher.bounds": bounds,
    }
    loaded = resolve(paper_experiment(changes) if experiment is None else experiment, changes, **options)
    return run_and_save(
        run_search, loaded, _report, folder, journal_name=JOURNAL, device=device, workers=workers, scheduler=scheduler
    )


def _report(results: SearchResults) -> Report:
    from parafovea.report.search import search_report

    return search_report(results)
