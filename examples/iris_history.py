"""Ward's method on Fisher's (1936) standardized iris measurements, from scikit-learn.

The history equals that of SAS's PROC CLUSTER: the CCC peaks at 4.00, with three clusters.
"""

from sklearn.datasets import load_iris

import thetalink as tl

tree = tl.cluster(load_iris().data, "ward", metric="euclidean", standardize=True)
print(tree.history(last=10))
print()
print(tree.suggest_k())
