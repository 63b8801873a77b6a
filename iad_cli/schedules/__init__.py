"""A schedule splits a job into batches, and refits the detector and the agent between them."""
