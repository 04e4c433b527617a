"""The likelihood of a linear equation from one big covariance matrix, for checking the filters."""

import numpy as np
from scipy.linalg import expm
from scipy.stats import multivariate_normal


def exact_step(matrix, force, variance, span):
    """Van Loan's block exponential, over pieces short enough for it to be accurate."""
    n = len(matrix)
    halvings = int(np.ceil(np.log2(1 + abs(np.linalg.eigvals(matrix)).max() * span)))
    span /= 2**halvings
    block = expm(np.block([[-matrix, np.diag(variance)], [np.zeros((n, n)), matrix.T]]) * span)
    forward = block[n:, n:].T
    noise = forward @ block[:n, n:]
    offset = expm(np.block([[matrix, force[:, None]], [np.zeros((1, n + 1))]]) * span)[:n, n]
    for _ in range(halvings):
        offset, noise = forward @ offset + offset, forward @ noise @ forward.T + noise
        forward = forward @ forward
    return forward, offset, noise


def joint_law(t, matrix, force, variance, axes, exposure, start_variance):
    """Mean, covariance and response to the first position of (readings, then every state)."""
    matrix, n = np.array(matrix, float), len(matrix)
    size = n + axes
    dark, lit = np.zeros((2, size, size))
    dark[:n, :n] = lit[:n, :n] = matrix
    lit[n:, :axes] = np.eye(axes) / (exposure or np.inf)
    force, variance = (np.append(part, np.zeros(axes)) for part in (force, variance))
    sources = np.zeros((size * (2 * len(t) + 1),) * 2)
    sources[axes:n, axes:n] = np.diag(np.broadcast_to(start_variance, n - axes))
    weights, mean = np.eye(size, len(sources)), np.zeros(size)
    rows, means = [], []
    for i, gap in enumerate(np.diff(t, prepend=t[0] - exposure)):
        if gap > 0 or i == 0:
            weights[n:], mean[n:] = 0, 0
            for stage, (generator, span) in enumerate([(dark, gap - exposure), (lit, exposure)]):
                forward, offset, noise = exact_step(generator, force, variance, max(span, 0.0))
                weights, mean = forward @ weights, forward @ mean + offset
                fresh = slice(size * (2 * i + stage + 1), size * (2 * i + stage + 2))
                weights[:, fresh], sources[fresh, fresh] = np.eye(size), noise
            if not exposure:
                weights[n:], mean[n:] = weights[:axes], mean[:axes]
        rows.append(weights.copy())
        means.append(mean.copy())
    rows, means = np.array(rows), np.array(means)
    rows = np.concatenate([rows[:, n:].reshape(-1, len(sources)), *rows[:, :n]])
    means = np.concatenate([means[:, n:].ravel(), means[:, :n].ravel()])
    return means, rows @ sources @ rows.T, rows[:, :axes]


def given_first(y, t, matrix, force, variance, *, error=0.0, exposure=0.0, start_variance=0.0):
    """The law of all but the first reading, given it, under a flat prior on the first position."""
    y = np.reshape(y, (len(t), -1))
    axes = y.shape[1]
    mean, covariance, response = joint_law(
        t, matrix, force, variance, axes, exposure, start_variance
    )
    noise = np.broadcast_to(np.reshape(error, (-1, 1)) ** 2, y.shape).ravel()
    covariance[np.diag_indices(y.size)] += noise
    regression = response[axes:] @ np.linalg.inv(response[:axes])
    contrast = np.hstack([-regression, np.eye(len(regression))])
    return contrast @ mean + regression @ y[0], contrast @ covariance @ contrast.T


def log_likelihood(y, t, *linear_model, **options):
    mean, covariance = given_first(y, t, *linear_model, **options)
    later = np.reshape(y, (len(t), -1))[1:].ravel()
    seen = np.flatnonzero(~np.isnan(later))
    return multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(later[seen])
