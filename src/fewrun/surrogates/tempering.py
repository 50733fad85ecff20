"""Sequential Monte Carlo: a population that moves from a standard normal prior to the posterior."""

from collections.abc import Callable

import numpy as np

from fewrun.model import Array

MOVES_PER_STAGE = 6


def sample_posterior(
    log_likelihood: Callable[[Array], Array], shape: tuple[int, int], moves: int, rng: np.random.Generator
) -> Array:
    """Posterior samples, shape (particles, parameters). `log_likelihood` takes all particles at once.

    The likelihood's power rises to 1 over the first two thirds of the moves. With few runs the
    posterior has many modes (which inputs matter?), and a single chain would stay in one of them.
    """
    particles = rng.normal(size=shape)
    likelihood = log_likelihood(particles)
    stages = max(2, 2 * moves // (3 * MOVES_PER_STAGE))
    power, step = 0.0, 1.0
    for move in range(moves):
        if move % MOVES_PER_STAGE == 0 and power < 1:
            raised = min(1.0, ((move // MOVES_PER_STAGE + 1) / stages) ** 2)
            kept = _resample((raised - power) * likelihood, rng)
            particles, likelihood, power = particles[kept], likelihood[kept], raised
        moved = rng.random(shape) < rng.uniform(0.05, 0.4, (shape[0], 1))
        moved[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] = True
        # A rotation towards a fresh draw leaves the prior unchanged, so only the likelihood decides.
        angle = moved * np.minimum(step * (particles.std(axis=0) + 0.05), np.pi / 2)
        proposal = particles * np.cos(angle) + rng.normal(size=shape) * np.sin(angle)
        proposed = log_likelihood(proposal)
        accepted = rng.exponential(size=shape[0]) > power * (likelihood - proposed)
        particles[accepted], likelihood[accepted] = proposal[accepted], proposed[accepted]
        step = min(3.0, step * np.exp(accepted.mean() - 0.3))
    return particles


def _resample(log_weights: Array, rng: np.random.Generator) -> Array:
    """Systematic resampling: the indices of the survivors."""
    total = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(total, total[-1] * (np.arange(len(total)) + rng.random()) / len(total))
