"""Run these from the checkout, as in `.venv/bin/python -m scripts.bench.release`."""
