"""PCA by hand in five steps on a 10 x 2 matrix, checked against pcaimage and scikit-learn."""

import numpy as np
from sklearn.decomposition import PCA as ScikitPCA

import pcaimage

# Ten made-up leaves: length and width in centimetres.
length = [6.1, 4.3, 7.8, 5.2, 9.0, 3.6, 6.9, 8.3, 4.9, 7.2]
width = [3.2, 2.5, 3.7, 2.4, 4.6, 1.7, 3.9, 3.8, 2.9, 3.3]
data = np.column_stack([length, width])

# 1. Centre each variable.
mean = data.mean(axis=0)
centred = data - mean

# 2. Find how the variables vary together.
covariance = centred.T @ centred / (len(data) - 1)

# 3. The covariance's eigenvectors are the components, and its eigenvalues their variances.
variances, vectors = np.linalg.eigh(covariance)

# 4. Keep the one with the most variance. Its sign is arbitrary: make its largest entry positive.
component = vectors[:, variances.argmax()]
component *= np.sign(component[np.abs(component).argmax()])

# 5. Project: one score now stands for each leaf, and nearly gives it back.
scores = centred @ component
rebuilt = mean + np.outer(scores, component)

print(
    f"component {component.round(3)} keeps {variances.max() / variances.sum():.1%} of the variance"
)
print(f"largest error after rebuilding: {np.abs(rebuilt - data).max():.2f} cm")
for name, pca in (("pcaimage", pcaimage.PCA(1)), ("scikit-learn", ScikitPCA(1))):
    print(f"{name} gives the same scores: {np.allclose(pca.fit_transform(data)[:, 0], scores)}")
