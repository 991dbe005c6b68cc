"""An example of a drop-in method. Try it: sfumato run --method my-forest --dataset yacht"""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import sfumato


@sfumato.register("my-forest")
class MyForest:
    """example: a random forest plus its out-of-bag errors"""

    def __init__(self, seed: int = 0, trees: int = 200) -> None:
        self.forest = RandomForestRegressor(trees, oob_score=True, random_state=seed)
        self.generator = np.random.default_rng(seed)

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.errors = y - self.forest.fit(X, y).oob_prediction_

    def sample(self, X: np.ndarray, n_samples: int) -> np.ndarray:
        return self.forest.predict(X)[:, None] + self.generator.choice(self.errors, n_samples)
