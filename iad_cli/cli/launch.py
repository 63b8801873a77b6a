"""The Hydra adapter: a command's overrides become one job or a sweep, on any launcher."""

import os
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from iad_cli.cli import jobs
from iad_cli.config import (
    CONFIG_MODULE,
    compose_config,
    parse,
    quote_text,
    quoted,
    register_keys,
    to_settings,
)
from iad_cli.core.errors import IadError
from iad_cli.core.progress import stderr
from iad_cli.experiments.settings import to_keys
from iad_cli.reporting.store import RESULTS, write_sweep


def launch(command: str, arguments: Sequence[str], sweep: bool, show: str | None) -> None:
    """Check all jobs' settings first, so that a typo fails at once. Then start Hydra."""
    overrides = [quote_text(argument, sweep) for argument in arguments]
    if command == "plan" and any(o.startswith("plan.images=") for o in overrides):
        command = "plan-images"  # that job has other keys
    spec = jobs.COMMANDS[command]
    register_keys(overrides, spec.config)
    configs = {" ".join(job): compose_config(job, spec.config) for job in _expand(overrides, sweep)}
    if show:
        return _run_hydra(command, ["--cfg", show, *_expand(overrides, sweep)[0]])
    planned = {job: to_keys(to_settings(config, spec.config)) for job, config in configs.items()}
    sharded = {"propagate": "segment", "every_object": command, "propose": command}.get(
        spec.config, "detect"
    )
    if command != sharded and any(job.get("shard") is not None for job in planned.values()):
        raise IadError(f"shard is for `iad {sharded}`. Run `iad {command}` without it afterwards.")
    folder = Path(next(iter(configs.values())).hydra["sweep" if sweep else "run"].dir)
    if "${" in str(folder.absolute()):  # Hydra would interpolate it as it saves .hydra/
        overrides.append("hydra.output_subdir=null")
    if not sweep:
        return _run_hydra(command, overrides)

    if spec.kind:
        write_sweep(folder, spec.kind, {k: s for k, s in planned.items() if s.get("shard") is None})
    try:
        _run_hydra(command, ["--multirun", *overrides, f"hydra.sweep.dir={quoted(str(folder))}"])
    finally:
        if spec.reports and any(folder.rglob(RESULTS)):
            jobs.report_on([folder], folder, planned_only=True)
    return None


def _expand(overrides: list[str], sweep: bool) -> list[list[str]]:
    """Return each job's overrides."""
    choices = [
        [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]
        if sweep and override.is_discrete_sweep()
        else [str(override.input_line)]
        for override in parse(overrides)
    ]
    return [list(job) for job in product(*choices)]


def _run_hydra(command: str, arguments: list[str]) -> None:
    def job(config: DictConfig) -> None:
        _run_job(command, config)

    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise errors to us instead of printing them
    arguments_before, sys.argv = sys.argv, ["iad", *arguments]
    try:
        hydra.main(f"pkg://{CONFIG_MODULE}", jobs.COMMANDS[command].config, version_base="1.3")(
            job
        )()
    finally:
        sys.argv = arguments_before


def _run_job(command: str, config: DictConfig) -> None:
    context = HydraConfig.get()
    in_sweep = context.mode == RunMode.MULTIRUN
    if in_sweep:
        stderr.print(f"\nJob {context.job.num}: {' '.join(context.overrides.task)}", style="bold")
    try:
        spec = jobs.COMMANDS[command]
        runtime: Any = OmegaConf.to_container(context.runtime, resolve=False)
        spec.run(to_settings(config, spec.config), Path(runtime["output_dir"]))
    except IadError as error:
        if not in_sweep:
            raise SystemExit(f"Error: {error}") from None  # Hydra would add text to an IadError
        # The sweep goes on, and Hydra passes on only its first error.
        stderr.print(f"Job {context.job.num} failed: {error}", style="red")
        raise
