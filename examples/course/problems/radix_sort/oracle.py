import numpy as np

np.save("keys.npy", np.sort(np.load("keys.npy")))
