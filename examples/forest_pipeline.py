"""pcaimage.PCA in a scikit-learn Pipeline: a random forest on digits, with and without it."""

import time

import numpy as np
from skimage.transform import resize
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

import pcaimage

# scikit-learn's 8 x 8 digits, enlarged to 28 x 28 and given noise, as a poor scanner would.
digits = load_digits()
pictures = resize(digits.images, (len(digits.images), 28, 28))
pictures += np.random.default_rng(0).normal(0, 8, pictures.shape)
train, test, train_labels, test_labels = train_test_split(
    pictures.reshape(len(pictures), -1), digits.target, random_state=0
)

forest = RandomForestClassifier(40, random_state=0)
pipeline = Pipeline([("pca", pcaimage.PCA(20)), ("forest", clone(forest))])
for name, model in (("784 pixels", forest), ("20 components", pipeline)):
    start = time.perf_counter()
    model.fit(train, train_labels)
    seconds = time.perf_counter() - start
    print(f"{name}: trained in {seconds:.2f} s, accuracy {model.score(test, test_labels):.1%}")

search = GridSearchCV(pipeline, {"pca__n_components": [2, 5, 20]}, cv=2).fit(train, train_labels)
print(f"grid search chooses {search.best_params_['pca__n_components']} components")
