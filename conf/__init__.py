"""Hydra's configuration, installed as `iad_cli.conf`."""
