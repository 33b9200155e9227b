import pytest

from parafovea.errors import InputError
from parafovea.experiment.edits import edited
from parafovea.experiment.schema import Experiment


@pytest.mark.parametrize("names", ["cho", ["cho"], {"cho": {}}])
@pytest.mark.parametrize("order", [1, -1])
def test_observers_are_chosen_and_changed_at_once(names, order):
    changes = [("observers", names), ("observers.cho.channel_noise", 0.5)]
    at_once = edited(Experiment(), dict(changes[::order]))
    assert at_once == edited(edited(Experiment(), dict(changes[:1])), dict(changes[1:]))
    assert [(name, each.channel_noise) for name, each in at_once.observers.items()] == [("cho", 0.5)]


def test_tasks_are_chosen_and_changed_at_once():
    tasks = edited(Experiment(), {"tasks": "detection", "tasks.detection.contrast": 0.2}).tasks
    assert (tasks.enabled(), tasks.detection.contrast) == (["detection"], 0.2)


def test_an_unknown_observer_is_still_named():
    with pytest.raises(InputError, match="nwpe"):
        edited(Experiment(), {"observers": "nwpe", "observers.nwpe.efficiency": 0.5})


def test_a_whole_signal_can_be_given_with_ones_own_images():
    own = {"background.images": "own.npy", "display.pixels_per_degree": 45}
    mass = {"kind": "gaussian", "sigma_px": 2, "amplitude": 9}
    assert list(edited(Experiment(), own | {"signals.spot": mass}).signals) == ["spot"]
    with pytest.raises(InputError, match="no signal 'spot'; the signals are none"):
        edited(Experiment(), own | {"signals.spot.sigma_px": 2})
