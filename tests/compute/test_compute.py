import pickle
import threading

import numpy as np
import pytest
from scipy import stats

from parafovea import InputError
from parafovea.compute import fft
from parafovea.compute.arrays import blocks, namespace
from parafovea.compute.memory import require_memory
from parafovea.compute.noise import keyed_noise
from parafovea.compute.parallel import Resumable, parallel_map
from parafovea.compute.progress import watching
from parafovea.compute.random import Stream, noise_keys, trial_rng


@pytest.mark.parametrize("cols", [6, 7])
def test_half_spectra_invert_and_keep_the_energy(cols):
    image = np.random.default_rng(0).standard_normal((5, cols))
    half = fft.rfftn(image, 2)
    assert np.sum(np.abs(half) ** 2 * fft.column_multiplicity(cols)) == pytest.approx(image.size * np.sum(image**2))
    np.testing.assert_allclose(fft.irfft2(half, cols), image, atol=1e-12)


def test_blocks_cover_everything_once():
    assert blocks(5, 10, block_size=25) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert blocks(2, 100, block_size=25) == [slice(0, 1), slice(1, 2)]


def test_results_come_in_order_when_jobs_end_out_of_order():
    second_done = threading.Event()

    def job(item):
        if item == 0:
            assert second_done.wait(60)
        second_done.set()
        return item**2

    assert list(parallel_map(job, range(6), workers=2)) == [0, 1, 4, 9, 16, 25]


def test_a_free_worker_passes_a_slow_item():
    passed = threading.Event()

    def job(item):
        if item == 5:
            passed.set()
        return item > 0 or passed.wait(30)

    assert all(parallel_map(job, range(9), workers=2))


@pytest.mark.parametrize(("ahead", "most"), [(True, 3), (False, 8)])
def test_the_map_does_not_run_far_ahead_of_its_reader(ahead, most):
    started = []
    results = parallel_map(started.append, range(1000), workers=2, ahead=ahead)
    next(results)
    results.close()
    assert len(started) <= most


@pytest.mark.parametrize("workers", [1, 3])
def test_a_jobs_error_reaches_the_caller(workers):
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda item: 1 / (item - 4), range(9), workers=workers))


def test_progress_counts_to_the_end():
    heard = []
    with watching(lambda *event: heard.append(event)):
        list(parallel_map(abs, range(2), workers=1, label="Work"))
    assert heard == [("Work", 0, 2), ("Work", 1, 2), ("Work", 2, 2)]


def test_a_resumed_map_runs_only_what_is_left(tmp_path):
    ran = []

    def job(index):
        ran.append(index)
        if ran == [0, 1, 2]:
            raise KeyboardInterrupt
        return np.array([index])

    with pytest.raises(KeyboardInterrupt):
        list(parallel_map(Resumable(job, tmp_path), range(4), workers=1))
    assert np.concatenate(list(parallel_map(Resumable(job, tmp_path), range(4), workers=1))).tolist() == [0, 1, 2, 3]
    assert ran == [0, 1, 2, 2, 3]


def test_a_resumable_job_can_be_pickled(tmp_path):
    assert pickle.loads(pickle.dumps(Resumable(np.arange, tmp_path)))(3).tolist() == [0, 1, 2]


def test_streams_differ_by_seed_purpose_and_index():
    keys = [(seed, stream, index) for seed in (0, 1) for stream in Stream for index in (0, 1)]
    assert len({trial_rng(*key).random() for key in keys}) == len(keys)
    assert trial_rng(1, Stream.TRUTH, 9000).random() == trial_rng(1, Stream.TRUTH, 9000).random()


def test_complex_noise_is_circular_gaussian_with_the_given_power():
    z = keyed_noise(np.full(20_000, 8, np.float32), noise_keys(0, Stream.BACKGROUND, [0, 1]))
    parts = np.concatenate([z.real, z.imag])
    assert stats.kstest(parts.ravel(), stats.norm(scale=2).cdf).pvalue > 0.001
    np.testing.assert_allclose(np.corrcoef(parts), np.eye(4), atol=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: trial_rng(-1, Stream.TRUTH), "seed -1"),
        (lambda: list(parallel_map(abs, [1], workers=0)), "workers is 0"),
        (lambda: namespace("tpu"), "cpu or gpu"),
        (
            lambda: require_memory(1e15, what="this", fix="ask for less"),
            "this needs about 1,000,000.0 GB.*ask for less",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
