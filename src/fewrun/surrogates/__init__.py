"""Cheap stand-ins for a model, fitted to its runs. Each is a scikit-learn regressor."""

from fewrun.surrogates.adaptive_network import AdaptiveNetwork
from fewrun.surrogates.gaussian_process import GaussianProcess
from fewrun.surrogates.protocol import Surrogate

__all__ = ["AdaptiveNetwork", "GaussianProcess", "Surrogate"]
