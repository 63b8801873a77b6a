"""The package's version. It is part of the stage cache's keys: raise it when results change."""

VERSION = "0.1.0"
