import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parafovea.stats.scores import empirical_auc
from parafovea.texture.classifiers import SMALLEST_LEAF, TREES, logistic_scores, tree_scores


def unequal_classes(shift):
    """They differ in four means and four spreads. One descriptor is constant."""
    rng = np.random.default_rng(0)
    values, positive = rng.standard_normal((600, 33)), rng.random(600) < 0.3
    values[positive, :4] += shift
    values[positive, 4:8] *= 1.6
    values[:, 10] = 0.1
    return values[:300], positive[:300], values[300:], positive[300:]


@pytest.mark.parametrize("shift", [0, 0.6, 50])
def test_logistic_regression_is_scikit_learns(shift):
    known, positive, tested, _ = unequal_classes(shift)
    peer = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", tol=1e-10, max_iter=5000))
    expected = peer.fit(known, positive).predict_proba(tested)[:, 1]
    np.testing.assert_allclose(logistic_scores(known, positive, tested), expected, atol=1e-4)


def test_many_forests_agree_with_scikit_learns_to_within_their_chance():
    known, positive, tested, truth = unequal_classes(0.6)
    ours = np.array([tree_scores(known, positive, tested, seed=seed) for seed in range(16)])
    peer = ExtraTreesClassifier(16 * TREES, min_samples_leaf=SMALLEST_LEAF, class_weight="balanced", random_state=0)
    theirs, mean = peer.fit(known, positive).predict_proba(tested)[:, 1], ours.mean(axis=0)
    chance = np.sqrt(2 * ours.var(axis=0, ddof=1).mean() / len(ours))
    assert np.sqrt(np.mean((mean - theirs) ** 2)) < 1.3 * chance
    aucs = [empirical_auc(scores[~truth], scores[truth]) for scores in (mean, theirs)]
    assert aucs[0] == pytest.approx(aucs[1], abs=0.02)


def test_rows_that_are_all_alike_score_a_half():
    known, positive = np.ones((30, 5)), np.arange(30) < 7
    np.testing.assert_allclose(logistic_scores(known, positive, known[:3]), 0.5)
    np.testing.assert_allclose(tree_scores(known, positive, known[:3], seed=0), 0.5)
