"""Fits the polynomial coefficients in src/generate/math.rs. Needs NumPy and SciPy."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]


def fit(
    name: str, f: Callable[[Array], Array], span: tuple[float, float], top: int, bottom: int
) -> None:
    """Prints the P/Q of these degrees, with Q(0) = 1, whose worst relative error is least."""
    low, high = span
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(4000) + 0.5) / 4000)) / 2
    y = f(x)
    powers = (x / high)[:, None] ** np.arange(max(top, bottom) + 1)
    system = np.hstack([powers[:, : top + 1], -y[:, None] * powers[:, 1 : bottom + 1]])
    weight, q = np.ones_like(x), np.ones_like(x)
    for _ in range(300):  # Lawson's iteration moves weight to where the error is largest.
        scale = np.sqrt(weight) / np.abs(y * q)
        solution = np.linalg.lstsq(system * scale[:, None], y * scale, rcond=None)[0]
        numerator, denominator = solution[: top + 1], np.r_[1, solution[top + 1 :]]
        q = powers[:, : bottom + 1] @ denominator
        error = np.abs(powers[:, : top + 1] @ numerator / q / y - 1)
        weight = weight * np.sqrt(error) + 1e-30
        weight /= weight.sum()
    print(f"{name}: relative error {error.max():.1e}")
    for part in (numerator, denominator)[: 2 if bottom else 1]:
        print("   ", ", ".join(str(np.float32(c / high**i)) for i, c in enumerate(part)))


fit("(exp(r) - 1 - r) / r^2", lambda r: (np.expm1(r) - r) / r**2, (-0.35, 0.35), 4, 0)
fit("(exp(r) - 1) / r", lambda r: np.expm1(r) / r, (-0.347, 0.347), 4, 0)
fit("(log(1 + f) - f) / f^2", lambda f: (np.log1p(f) - f) / f**2, (-0.293, 0.4143), 8, 0)
fit("tanh(x) / x, in x^2", lambda s: np.tanh(np.sqrt(s)) / np.sqrt(s), (0, 81), 4, 4)
fit("erf(x) / x, in x^2", lambda s: special.erf(np.sqrt(s)) / np.sqrt(s), (0, 16), 5, 5)
fit("erfc(x) exp(x^2)", special.erfcx, (0, 9.28), 3, 4)
fit("(2^f - 1) / f", lambda f: np.expm1(f * np.log(2)) / f, (0, 1), 4, 0)
