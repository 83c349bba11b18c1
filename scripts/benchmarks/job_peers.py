"""Peers that need no JAX; and as a script, each command as people would write it.

python job_peers.py aggregate|portfolio|sweep FILE
"""

import sys

import numpy as np


def numpy_stored(sigmas, losses):
    rates = (1 / np.float32(sigmas))[None, :, None]
    totals, paid = np.zeros_like(losses[:, 0]), 0
    for loss in losses.swapaxes(0, 1):
        weights = np.exp((totals.min(1, keepdims=True) - totals)[:, None] * rates)
        paid += (weights @ loss[:, :, None])[..., 0] / weights.sum(2)
        totals += loss
    return paid - totals.min(1, keepdims=True)


def river_predictions(forecasts, target, rate=0.01):
    """Exponential weights on the squared errors. It takes lists, on which it is fastest."""
    from river import base, ensemble

    class Column(base.Regressor):
        def __init__(self, column):
            self.column = column

        def learn_one(self, x, y):
            pass

        def predict_one(self, x):
            return x[self.column]

    model = ensemble.EWARegressor([Column(i) for i in range(len(forecasts[0]))], learning_rate=rate)
    predictions = []
    for x, y in zip(forecasts, target, strict=True):
        predictions.append(model.predict_one(x))
        model.learn_one(x, y)
    return np.array(predictions)


def universal_run(relatives, method):
    import pandas as pd
    from universal import algos

    prices = pd.DataFrame(np.vstack([np.ones(relatives.shape[1]), np.cumprod(relatives, 0)]))
    return getattr(algos, method)().run(prices)


def aggregate(frame):
    forecasts = frame.drop(columns="y").to_numpy().tolist()
    return frame[["y"]].assign(prediction=river_predictions(forecasts, frame["y"].tolist()))


def portfolio(frame):
    return universal_run(frame.to_numpy(), "EG").equity[1:].to_frame("wealth")


def sweep(frame):
    import pandas as pd

    sigmas = np.geomspace(1, 100, 24)
    return pd.DataFrame({"regret": numpy_stored(sigmas, frame.to_numpy()[None])[0]}, sigmas)


if __name__ == "__main__":
    import pandas as pd
    from matplotlib.figure import Figure

    table = globals()[sys.argv[1]](pd.read_csv(sys.argv[2], index_col=0))
    table.to_csv("theirs.csv")
    figure = Figure()
    figure.subplots().plot(table.to_numpy())
    figure.savefig("theirs.png")
