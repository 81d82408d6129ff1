"""CFS-EM (Li, Bhanu and Dong, 2005): coevolutionary feature synthesis inside EM."""
