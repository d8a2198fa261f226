"""The paper's black-box baselines, from scikit-learn. They see what NN sees, training noise included."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.svm import SVR

from pgnn_dsl.examples.lake.features import basic_features

TREES = 200
MOST_ROWS = 5000  # An SVM's time grows with their square.


def fit_svm(lake: pd.DataFrame, training: np.ndarray, seed: int, noise: float, **settings: Any) -> np.ndarray:
    return _fit(SVR(epsilon=0.5, **settings), lake, training, seed, noise)


def fit_boosting(
    lake: pd.DataFrame, training: np.ndarray, seed: int, noise: float, **settings: Any
) -> np.ndarray:
    trees = GradientBoostingRegressor(
        n_estimators=TREES, subsample=0.5, max_features=0.5, random_state=seed, **settings
    )
    return _fit(trees, lake, training, seed, noise)


def _fit(regressor: Any, lake: pd.DataFrame, training: np.ndarray, seed: int, noise: float) -> np.ndarray:
    features = basic_features(lake, noise)
    random = np.random.default_rng(seed)
    predictions = []
    for mask in training:
        rows = random.permutation(np.flatnonzero(mask))[:MOST_ROWS]
        regressor.fit(random.normal(features.values[rows], features.noise), lake["observed"].iloc[rows])
        predictions.append(regressor.predict(features.values))
    return np.array(predictions)
