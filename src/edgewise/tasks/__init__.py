"""One estimator for each job, with its split, loss, metrics and baselines."""
