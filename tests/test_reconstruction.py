"""The prior and both reconstructions, against slow and obvious versions."""

import numpy as np
import pytest
from helpers import corpus_of, hiss, load, pipe, refused, run, score
from scipy.stats import norm, truncnorm

from asrkit.frontend.prior import estimate_prior, lag_moments, speech_level
from asrkit.frontend.reconstruction import joint_bound, solve_and_clip, truncated_mean
from asrkit.frontend.vts import MixturePrior, vts

BANDS = 4


def spectrogram(rng, frames):
    """Cells that are correlated in time and frequency."""
    cells = rng.normal(size=(frames, BANDS)) + rng.normal(size=(frames, 1))
    for t in range(1, frames):
        cells[t] += 0.7 * np.roll(cells[t - 1], 1)
    return cells.astype("f")


@pytest.fixture(scope="module")
def clean():
    rng = np.random.default_rng(0)
    return [spectrogram(rng, frames) for frames in (900, 3, 700)]


@pytest.fixture(scope="module")
def prior(clean):
    return estimate_prior(lag_moments(clean, BANDS))


@pytest.fixture
def cases():
    rng = np.random.default_rng(1)
    logmels = [spectrogram(rng, frames) for frames in (9, 1, 6)]
    masks = [(rng.random(logmel.shape) < 0.5).astype("f") for logmel in logmels]
    masks[0][3], masks[0][4] = 0, 1
    return logmels, masks


def test_the_prior_holds_the_lagged_covariances(clean, prior):
    levelled = [logmel.astype(float) - speech_level(logmel) for logmel in clean]
    mean = np.concatenate(levelled).mean(axis=0)
    np.testing.assert_allclose(prior.mean, mean, atol=1e-5)
    for lag in (0, 1, 4):
        pairs = [
            np.outer(x[t] - mean, x[t + lag] - mean) for x in levelled for t in range(len(x) - lag)
        ]
        np.testing.assert_allclose(prior.covariance[lag], sum(pairs) / 1603, atol=1e-5)


def dense_precision(prior, span, frames):
    blocks, zero = prior.precision(span), np.zeros((BANDS, BANDS))
    by_lag = dict(enumerate(blocks)) | {-lag: block.T for lag, block in enumerate(blocks)}
    return np.block([[by_lag.get(j - i, zero) for j in range(frames)] for i in range(frames)])


@pytest.mark.parametrize("span", [0, 1, 3])
def test_the_banded_precision_gives_back_the_covariances(prior, span):
    middle = slice(40 * BANDS, (41 + span) * BANDS)
    implied = np.linalg.inv(dense_precision(prior, span, 80))[middle, middle]
    np.testing.assert_allclose(implied, prior.window_covariance(span + 1), atol=1e-4)


def test_truncated_means():
    bound = np.linspace(-30, 50, 999, dtype="f")
    expected = truncnorm.mean(-np.inf, bound.astype(float) - 1, loc=1)
    np.testing.assert_allclose(truncated_mean(np.ones_like(bound), bound), expected, atol=1e-3)


@pytest.mark.parametrize("span", [0, 2])
def test_the_joint_bound_reaches_the_cell_by_cell_fixed_point(prior, cases, span):
    found = joint_bound(*cases, prior, span=span, sweeps=200)
    for logmel, mask, restored in zip(*cases, found, strict=True):
        centre, edges = prior.mean + speech_level(logmel), ((span, span), (0, 0))
        bounds = np.pad(logmel - centre, edges, constant_values=np.inf).ravel()
        values = np.pad(logmel - centre, edges).ravel()
        precision = dense_precision(prior, span, len(logmel) + 2 * span)
        for _ in range(25):
            for cell in np.flatnonzero(np.pad(mask, edges) == 0):
                spread = precision[cell, cell] ** -0.5
                mean = values[cell] - precision[cell] @ values * spread**2
                values[cell] = truncnorm.mean(-np.inf, (bounds[cell] - mean) / spread, mean, spread)
        expected = values.reshape(-1, BANDS)[span : span + len(logmel)] + centre
        np.testing.assert_allclose(restored, expected, atol=0.02)


@pytest.mark.parametrize("span", [0, 2])
def test_solve_and_clip_equals_the_papers_equations(prior, cases, span):
    def covariance(these, those):
        def pair(a, b):
            (t, j), (s, k) = sorted([a, b])
            return prior.covariance[s - t, j, k] + 1e-3 * (a == b)

        return np.array([[pair(a, b) for b in those] for a in these]).reshape(
            len(these), len(those)
        )

    def correlation(a, b):
        both = covariance([a, b], [a, b])
        return both[0, 1] / np.sqrt(both[0, 0] * both[1, 1])

    found = solve_and_clip(*cases, prior, span=span, neighbours=99)
    for logmel, mask, restored in zip(*cases, found, strict=True):
        centre, expected = prior.mean + speech_level(logmel), logmel.copy()
        for t in range(len(logmel)):
            missing = [(t, k) for k in range(BANDS) if not mask[t, k]]
            near = [cell for cell in map(tuple, np.argwhere(mask)) if abs(cell[0] - t) <= span]
            near = [r for r in near if any(correlation(r, u) >= 0.5 for u in missing)]
            evidence = np.array([logmel[cell] - centre[cell[1]] for cell in near])
            estimates = covariance(missing, near) @ np.linalg.inv(covariance(near, near)) @ evidence
            for cell, estimate in zip(missing, estimates, strict=True):
                expected[cell] = min(estimate + centre[cell[1]], logmel[cell])
        np.testing.assert_allclose(restored, expected, atol=1e-4)


def test_an_utterance_does_not_depend_on_its_batch(prior, cases):
    together = joint_bound(*cases, prior, span=2, sweeps=3)
    (alone,) = joint_bound(cases[0][2:], cases[1][2:], prior, span=2, sweeps=3)
    np.testing.assert_allclose(alone, together[2], atol=5e-3)


@pytest.mark.parametrize("options", ["", "--span 2", "--method clip", "--method clip --span 2"])
def test_reconstruction_keeps_reliable_cells_and_nears_the_clean_speech(system, options):
    run("reconstruct -o out.h5", options, "--prior", system.prior, system.masked)
    utterances = load("out.h5")
    for utterance in utterances.values():
        logmel, mask, restored = (utterance.streams[x] for x in ("logmel", "mask", "restored"))
        clean = utterances[utterance.source].streams["logmel"]
        assert np.array_equal(restored[mask == 1], logmel[mask == 1])
        assert (restored <= logmel).all()
        assert (
            not utterance.noise or np.abs(restored - clean).mean() < np.abs(logmel - clean).mean()
        )


def test_reconstruction_lowers_the_error_rate_and_an_oracle_is_labelled(system):
    recognise = "featurize", ("decode --model", system.model)
    restore = "reconstruct --prior", system.prior
    plain = score(("subset", system.noisy), *recognise)
    blind = score((*restore, system.masked), *recognise)
    oracle = score(("mask --method oracle --clean", system.test, system.noisy), restore, *recognise)
    assert max(blind["wer"], oracle["wer"]) < 0.7 * plain["wer"]
    assert (plain["oracle"], blind["oracle"], oracle["oracle"]) == (False, False, True)


def test_a_prior_needs_clean_speech_from_the_same_front_end(system):
    assert "added noise" in refused("train-prior", system.noisy)
    pipe(("featurize --kind logmel --bands 20", system.test), "train-prior -o prior.h5")
    assert "--bands 23 against 20" in refused("reconstruct --prior prior.h5", system.masked)


def test_vts_equals_its_equations():
    rng = np.random.default_rng(0)
    weights, means, variances = (
        np.array([0.3, 0.7]),
        rng.normal(-2, 1, (2, 9)),
        rng.uniform(1, 2, (2, 9)),
    )
    logmel = rng.normal(size=(10, 3))
    quiet = logmel[np.argsort(logmel.mean(axis=1))[:3]]
    level = np.log(np.exp(speech_level(logmel)) - np.exp(quiet).sum(axis=1).mean())
    noise, spread = np.tile(quiet.mean(axis=0), 3), np.tile(np.maximum(quiet.var(axis=0), 0.05), 3)
    noisy_means = np.logaddexp(means + level, noise)
    slopes = np.exp(means + level - noisy_means)
    noisy_variances = slopes**2 * variances + (1 - slopes) ** 2 * spread
    found = vts(logmel, MixturePrior(np.array([-2, 0, 2]), weights, means, variances), passes=0)
    for t in range(10):
        y = logmel[[max(t - 2, 0), t, min(t + 2, 9)]].ravel()
        shares = (weights * norm.pdf(y, noisy_means, noisy_variances**0.5).prod(axis=1)) ** 0.5
        estimates = means + level + slopes * variances / noisy_variances * (y - noisy_means)
        np.testing.assert_allclose(found[t], np.average(estimates, 0, shares)[3:6], atol=1e-4)


def test_vts_needs_no_mask_and_its_passes_near_the_clean_speech(system):
    run("train-prior --gaussians 100 -o mixture.h5", system.train)
    clean, distances = load(system.masked), []
    for passes in (0, 4):
        run(f"reconstruct --prior mixture.h5 --passes {passes} -o out.h5", system.noisy)
        pairs = [
            (u.streams["restored"], clean[u.source].streams["logmel"])
            for u in load("out.h5").values()
        ]
        distances.append(np.mean([np.mean((ours - truth) ** 2) for ours, truth in pairs]))
    assert distances[1] < distances[0]
    recognise = "featurize", ("decode --model", system.model)
    assert (
        score("subset out.h5", *recognise)["wer"]
        < 0.5 * score(("subset", system.noisy), *recognise)["wer"]
    )
    run("train-prior --gaussians 0 -o plain.h5", system.train)
    assert "no mixture" in refused("reconstruct --prior plain.h5 --method vts", system.noisy)
    odd = corpus_of({"sample": hiss(1), "zeros": np.zeros(9000), "long": hiss(200_000)})
    run("reconstruct --prior mixture.h5 -o odd.h5", odd)
    assert all(np.isfinite(u.streams["restored"]).all() for u in load("odd.h5").values())
