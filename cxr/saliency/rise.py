"""RISE (Petsiuk, Das and Saenko, 2018), estimated by regression.

The published map is the mean of score × mask / p, which tends to mean score + Cov(score, mask) / p.
Most of its noise comes from the masks' sample mean and covariance straying from the true ones.
Those are known exactly, so the scores are fitted to the masks by ridge regression, and the fit is
carried back through the true covariance. The limit is the same, and is reached far sooner.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

KEEP = 0.5  # The chance that a cell is left visible.
NOISE_BELOW = 0.5  # Of the agreement. Halves of pure noise seldom correlate this well.
_VARIANCE_KEPT = 0.9995
_RIDGES = np.logspace(-2, 3, 21)


@dataclass(frozen=True)
class Masks:
    """Random grids, upsampled bilinearly and shifted by up to a cell. Only the grids are stored."""

    count: int
    size: int
    grid: int = 7
    seed: int = 0

    def batches(self, batch_size: int) -> Iterator[np.ndarray]:
        """The masks as float32 [batch, size, size]."""
        for start in range(0, self.count, batch_size):
            masks = self._spread(self._upsamplers, slice(start, start + batch_size))
            yield masks.astype(np.float32)

    def maps(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the scores under each mask: each finding's map, and how well two halves agree."""
        whole, first, second = (self._covariance(fit, scores) for fit in self._fits)
        first, second = (
            (half - half.mean(axis=(1, 2), keepdims=True)).reshape(len(half), -1)
            for half in (first, second)
        )
        spread = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
        agreement = (first * second).sum(axis=1) / np.where(spread > 0, spread, np.inf)
        return (scores.mean(axis=0)[:, None, None] + whole / KEEP).astype(np.float32), agreement

    @cached_property
    def _upsamplers(self) -> np.ndarray:
        """For each shift, the matrix [size, grid] that upsamples one axis."""
        cell = math.ceil(self.size / self.grid)
        length = (self.grid + 1) * cell
        at = (np.arange(length) + 0.5) * self.grid / length - 0.5
        at = self.grid - 1 - abs(self.grid - 1 - abs(at))  # Mirrored at the edges, as published.
        weights = np.maximum(0, 1 - abs(at[:, None] - np.arange(self.grid)))
        return np.array([weights[shift : shift + self.size] for shift in range(cell)])

    @cached_property
    def _draws(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self.seed)
        cells = rng.random((self.count, self.grid, self.grid)) < KEEP
        return cells, rng.integers(len(self._upsamplers), size=(self.count, 2))

    def _spread(self, matrices: np.ndarray, which: slice, centre: float = 0.0) -> np.ndarray:
        cells, shifts = (draws[which] for draws in self._draws)
        return matrices[shifts[:, 0]] @ (cells - centre) @ matrices[shifts[:, 1]].swapaxes(1, 2)

    @cached_property
    def _basis(self) -> tuple[np.ndarray, np.ndarray]:
        """The masks' covariance is p(1 − p) times K ⊗ K. These are K's main eigenpairs."""
        flat = self._upsamplers.swapaxes(0, 1).reshape(self.size, -1)
        vectors, roots, _ = np.linalg.svd(flat, full_matrices=False)
        values = roots**2 / len(self._upsamplers)
        kept = np.searchsorted(values.cumsum() / values.sum(), _VARIANCE_KEPT) + 1
        return values[:kept], vectors[:, :kept]

    @cached_property
    def _fits(self) -> list[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """The SVD of the masks in that basis, for all and for each half. It serves every image."""
        values, vectors = self._basis
        design = self._spread(vectors.T @ self._upsamplers, slice(None), KEEP) / values[0]
        design, middle = design.reshape(self.count, -1), self.count // 2
        return [
            (part, *np.linalg.svd(design[part] - design[part].mean(axis=0), full_matrices=False))
            for part in (slice(None), slice(middle), slice(middle, None))
        ]

    def _covariance(
        self, fit: tuple[slice, np.ndarray, np.ndarray, np.ndarray], scores: np.ndarray
    ) -> np.ndarray:
        part, left, singular, right = fit
        centred = scores[part] - scores[part].mean(axis=0, dtype=np.float64)
        along = left.T @ centred
        # Each finding takes the ridge that is best by generalised cross-validation.
        taken = singular**2 / (singular**2 + _RIDGES[:, None])
        residual = (centred**2).sum(axis=0) - (taken * (2 - taken)) @ along**2
        freedom = np.maximum(len(centred) - 1 - taken.sum(axis=1), 1e-6)
        ridge = _RIDGES[np.argmin(residual / freedom[:, None] ** 2, axis=0)]
        slopes = (along.T * singular / (singular**2 + ridge[:, None])) @ right
        values, vectors = self._basis
        variances = KEEP * (1 - KEEP) * np.outer(values, values) / values[0]
        return vectors @ (slopes.reshape(-1, *variances.shape) * variances) @ vectors.T
