import numpy as np

np.save("sums.npy", np.cumsum(np.load("values.npy")))
