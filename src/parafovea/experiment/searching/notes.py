"""What a reader of a search's results must be told."""

from collections.abc import Iterator

from parafovea.experiment.notes import background_notes, channel_notes, stimulus_notes
from parafovea.experiment.scene import DEFAULT_VIEWING_TIME_S
from parafovea.experiment.searching.conditions import DPRIME_SOUGHT_WITHOUT_A_SIGNAL, Condition
from parafovea.experiment.searching.sight import foveated_observer
from parafovea.experiment.searching.simulation import Simulation
from parafovea.geometry import describe_shape
from parafovea.observers.searching.settings import FITTED_INTERNAL_NOISE

SIMULATED = "The reader is a model. Its answers, and its eye movements unless they are replayed, are simulated."


def search_notes(simulation: Simulation) -> Iterator[str]:
    yield SIMULATED
    for scene in dict.fromkeys(condition.scene for condition in simulation.conditions):
        yield from background_notes(scene)
        yield from stimulus_notes(scene)
        yield from channel_notes(scene, "the searcher", foveated_observer(scene))
    yield _design(simulation)
    for condition in simulation.conditions:
        yield from _searcher(condition)
        if condition.task == "search":
            yield from _places(condition)
        if condition.moves_its_eyes:
            yield from _replayed(condition) if condition.recorded else _timing(condition)
    if not simulation.scene.bench.is_periodic:
        yield (
            "These images do not wrap around. Where a template reaches past a border it meets the far side, "
            "with the step between the two removed."
        )


def _design(simulation: Simulation) -> str:
    cases, backgrounds = len(simulation.backgrounds), len(set(simulation.backgrounds.tolist()))
    note = f"Each of {cases} cases was read without the signal and with it"
    if backgrounds < cases:
        note += f", and they share {backgrounds} backgrounds"
    if simulation.scene.bench.regions:
        note += ". Each region was read with templates made without it"
    return f"{note}. The intervals allow for that."


def _searcher(condition: Condition) -> Iterator[str]:
    experiment = condition.scene.experiment
    searcher, task = experiment.searcher, experiment.tasks.search
    if condition.bound:
        yield (
            f"The {condition.observer} observer scores every place once, with no loss in the periphery, and with its "
            f"own internal noise of {condition.searcher.internal_noise:g}."
        )
    elif searcher.calibration and condition.calibrated:
        yield f"The searcher is calibrated to the readers in {searcher.calibration.source}."
    elif searcher.calibration:
        yield f"The searcher is not calibrated: it has changed since it was fitted to {searcher.calibration.source}."
    elif searcher.internal_noise == FITTED_INTERNAL_NOISE:
        yield (
            f"The searcher is not calibrated to people. Its internal noise of {FITTED_INTERNAL_NOISE:g} is our fit, "
            'which gives the mass of Lago 2017 a search d′ of about 1.7 where the paper says "under 2"; its other '
            "settings are assumed. `parafovea calibrate --trials N` fits it to your readers."
        )
    else:
        yield "The searcher is not calibrated to people. `parafovea calibrate --trials N` fits it to your readers."
    if not condition.amplitude:
        yield f"At an amplitude of 0 the reader seeks a signal with a foveal d′ of {DPRIME_SOUGHT_WITHOUT_A_SIGNAL:g}."
    if task.area_px or task.area_mm or task.area_deg:
        yield "The area in tasks.search is not used: the searcher searches the images themselves."
    if experiment.fixations:
        yield "The table of fixations is not used: the searcher makes its own, or replays those of --replay."
    if searcher.replay and searcher.policy != "replay" and not any(key == "searcher.policy" for key in condition.sweep):
        yield f'searcher.replay is not used by the {searcher.policy} policy: set policy = "replay".'


def _places(condition: Condition) -> Iterator[str]:
    lattice = condition.sight.lattice
    if lattice.is_coarse:
        yield (
            f"The places that the {condition.observer} observer scores for {condition.signal} are "
            f"{lattice.spacing[2]:.2g} pixels apart, with one on the signal. Some sharp peaks of noise fall between "
            "them, which flatters it: searcher.spacing_px = 1 scores every voxel."
        )
    if lattice.first != condition.sight.signal.origins_within(lattice.grid.volume_shape)[0]:
        margins = lattice.first[-lattice.grid.ndim :]
        yield (
            f"The {condition.observer} observer responds to the images' borders, so it is shown {condition.signal} "
            f"and seeks it only within margins of {describe_shape(margins)} pixels."
        )
    if condition.scene.is_stack and lattice.first[0] == lattice.last[0]:
        yield f"{condition.signal} fills the stack's depth, so its slice is known, and only its place in it is sought."


def _timing(condition: Condition) -> Iterator[str]:
    if not condition.scene.is_stack and condition.scene.experiment.tasks.search.viewing_time_s is None:
        yield f"With no tasks.search.viewing_time_s, {DEFAULT_VIEWING_TIME_S:g} s is assumed for each image."


def _replayed(condition: Condition) -> Iterator[str]:
    recorded, paths = condition.recorded, condition.paths
    assert recorded is not None
    yield from recorded.notes
    used, given = len(set(paths)), len(recorded.of(condition.signal))
    note = f"The search for {condition.signal} replays {used} of its {given} recorded trials"
    if paths[0].location:
        yield f"{note}, from those with a signal that fits in the image. It is put where the reader had it."
    else:
        yield f"{note}. They give no signal's place, so the eye is never drawn to the signal."
    if used < len(condition.usable_paths):
        yield f"To replay all that can serve for {condition.signal}, ask for {2 * len(condition.usable_paths)} trials."
    if condition.searcher.time_factor != 1:
        yield "searcher.time_factor is not used in a replay, which lasts as long as its recording."
    yield "The intervals hold for these recorded paths, not for readers at large."
