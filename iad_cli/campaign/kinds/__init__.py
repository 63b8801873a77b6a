"""How a campaign makes and opens each kind of job."""
