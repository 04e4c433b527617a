import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def walks():
    """Planar random walks, a D each, as a camera with a step of 0.01 sees them."""

    def walks(coefficients, lengths, seed, *, error=0.03, blur=True):
        rng, coefficients = np.random.default_rng(seed), np.asarray(coefficients, dtype=float)
        lengths = np.broadcast_to(lengths, coefficients.shape)
        count, longest, fine = len(lengths), lengths.max(), 8
        kicks = rng.normal(size=(count, longest * fine, 2))
        paths = kicks.cumsum(axis=1) * np.sqrt(2 * coefficients * 0.01 / fine)[:, None, None]
        paths = paths.reshape(count, longest, fine, 2)
        seen = paths.mean(axis=2) if blur else paths[:, :, -1]
        error = np.asarray(error).reshape(np.shape(error) + (1,) * (3 - np.ndim(error)))
        seen = seen + error * rng.normal(size=seen.shape)
        return [track[:length] for track, length in zip(seen, lengths, strict=True)]

    return walks


@pytest.fixture(scope="session")
def table():
    """Tracks as a tracker would list them. Each label has a value a track, or one for all."""

    def table(tracks, first_frames=0, **labels):
        lengths = [len(track) for track in tracks]
        columns = {"track": np.arange(len(tracks)), "frame": first_frames, **labels}
        frame = pd.DataFrame(
            {k: np.repeat(np.broadcast_to(v, len(tracks)), lengths) for k, v in columns.items()}
        )
        frame["frame"] += np.concatenate([np.arange(length) for length in lengths])
        frame[["x", "y"]] = np.concatenate(tracks)
        return frame

    return table
