import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops

from parafovea import InputError
from parafovea.texture import counting
from parafovea.texture.features import LARGEST_BALANCE, NAMES, texture_features
from parafovea.texture.smoothing import smoothed
from parafovea.texture.summary import sample_regions

REGION = sample_regions()[0].astype(np.float64)


def named(image):
    return dict(zip(NAMES, texture_features(image), strict=True))


def levels_of(image):
    return counting.quantise(image, image.min(), image.max())[0]


def lines(levels):
    """The image with each of the four directions laid along the rows."""
    rows, cols = levels.shape
    for plane in (levels, levels.T):
        yield np.ascontiguousarray(plane)
    for plane in (levels, levels[::-1]):
        diagonals = [plane.diagonal(offset) for offset in range(1 - rows, cols)]
        yield np.array([np.pad(each, (0, rows - len(each))) for each in diagonals])


def test_the_ibsi_phantom(data):
    with np.load(data / "mammograms" / "ibsi_phantom.npz") as phantom:
        slices = (phantom["image"] * phantom["mask"]).astype(np.uint8)
    assert counting.moments(slices[slices > 0].astype(np.float64))[2:] == pytest.approx((1.08, -0.355), abs=0.004)
    found = [
        np.mean([counting.co_occurrence(each) for each in slices], axis=0),
        np.mean([counting.runs(line) for each in slices for line in lines(each)], axis=0),
        np.mean([counting.neighbourhood(each, 1) for each in slices], axis=0),
    ]
    published = [0.368, 2.05, 0.519, 5.28, 0.678, 0.641, 3.78, 5.20, 6.12, 0.121, 0.925, 10.4, 2.88]
    assert [float(f"{value:.3g}") for value in np.concatenate(found)] == published


@pytest.mark.parametrize("image", [REGION, np.rint(REGION[:100, :77] / 500)], ids=["fine", "coarse"])
def test_agreement_with_scipy_and_scikit_image(image):
    found, mean, (low, high) = named(image), image.mean(), np.percentile(image, [30, 70])
    matrix = graycomatrix(levels_of(image) - 1, [1], np.arange(4) * np.pi / 4, 64, symmetric=True, normed=True)
    expected = {
        "sd": image.std(ddof=1),
        "skewness": stats.skew(image, axis=None),
        "kurtosis": stats.kurtosis(image, axis=None),
        "balance": (high - mean) / (mean - low),
        "cooccurrence_energy": graycoprops(matrix, "ASM").mean(),
        "cooccurrence_entropy": graycoprops(matrix, "entropy").mean() / np.log(2),
        "cooccurrence_contrast": graycoprops(matrix, "contrast").mean(),
        "cooccurrence_maximum": matrix.max(axis=(0, 1)).mean(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-9)


def test_the_seven_by_seven_neighbourhood_against_its_definition():
    levels, ring = levels_of(REGION[:64, :80].copy()).astype(np.float64), np.ones((7, 7))
    ring[3, 3] = 0
    total, number = (ndimage.correlate(each, ring, mode="constant") for each in (levels, np.ones_like(levels)))
    chance = (np.bincount(levels.astype(int).ravel()) / levels.size)[levels.astype(int)]
    expected = 1 / np.sum(chance * np.abs(levels - total / number))
    assert named(REGION[:64, :80])["neighbourhood_coarseness"] == pytest.approx(expected, rel=1e-9)


def test_the_second_eighteen_are_the_first_eighteen_of_the_block_means():
    large = np.block([list(sample_regions()[:2]), list(sample_regions()[2:4])]).astype(np.float64)
    blocks = large.reshape(64, 8, 64, 8).mean(axis=(1, 3))
    np.testing.assert_allclose(texture_features(large)[18:], texture_features(blocks)[:18], rtol=1e-9)


def test_only_the_sds_depend_on_the_units_of_grey():
    twelve_bit = np.rint(REGION / 16)
    scale = [65535 / 4095 if name.endswith("sd") else 1 for name in NAMES]
    np.testing.assert_allclose(
        texture_features(twelve_bit * 65535 / 4095 + 7), texture_features(twelve_bit) * scale, rtol=1e-8
    )


def test_a_plane_has_dimension_two_and_white_noise_more_than_three():
    assert named(np.add.outer(np.arange(256.0), np.arange(256.0)))["fractal_dimension"] == pytest.approx(2, abs=1e-9)
    assert named(np.random.default_rng(0).normal(size=(256, 256)))["fractal_dimension"] > 3


def test_balance_stays_finite_at_its_pole():
    image = np.random.default_rng(0).normal(size=(64, 64))
    image[:8, :8] = -1000
    assert named(image)["balance"] == LARGEST_BALANCE


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.ones((64, 64)), "is constant"),
        (np.indices((64, 64)).sum(axis=0) % 2, "8 × 8 blocks, is constant"),
        (np.ones((63, 64)), "at least 64"),
        (np.ones((2, 64, 64)), "2D"),
        (np.full((64, 64), np.nan), "NaN"),
    ],
)
def test_images_without_features_are_refused(image, message):
    with pytest.raises(InputError, match=message):
        texture_features(image)


@pytest.mark.parametrize(("shape", "sigma"), [((40, 33), 1), ((40, 33), 2), ((4, 5), 2)])
def test_smoothing_is_scipys_gaussian_filter(shape, sigma):
    image = np.random.default_rng(0).standard_normal(shape)
    np.testing.assert_allclose(smoothed(image, sigma), ndimage.gaussian_filter(image, sigma), atol=1e-6)
