"""`rlexp-workspace`: saves a ready view of a project's runs in W&B."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

from rlexp.core import UsageError
from rlexp.refusals import refusing_in_one_line, require_extra
from rlexp.tracking.wandb_logger import DEFAULT_PROJECT, STEP, SUMMARY

CURVES = ("eval/return", "train/return")
DIAGNOSTICS = ("train/loss", "eval/predicted_return", "train/entropy", "train/value_error")
KEYS = ("choices.algorithm", "choices.network", "algorithm.lr", "algorithm.gamma")


def build_workspace(entity: str, project: str, study: str | None, keys: Sequence[str]) -> Any:
    """Seeds are grouped by configuration. A band is W&B's standard error of their mean."""
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as views

    grouped: Any = {"groupby_aggfunc": "mean", "groupby_rangefunc": "stderr"}

    def lines(metrics: Sequence[str]) -> list[Any]:
        return [panels.LinePlot(title=name, x=STEP, y=[name], **grouped) for name in metrics]

    final = panels.SummaryMetric("eval_return")
    columns: list[Any] = [*map(panels.Config, keys), final]
    scores: list[Any] = [
        panels.BarPlot(title="Final return", metrics=[final], **grouped),
        panels.ParallelCoordinatesPlot(
            title="Settings and final return",
            columns=[panels.ParallelCoordinatesPlotColumn(column) for column in columns],
        ),
    ]
    sections = {"Curves": lines(CURVES), "Final scores": scores, "Diagnostics": lines(DIAGNOSTICS)}
    filters = f"Metric('JobType') != {SUMMARY!r}"
    filters += f" and Config('study') == {study!r}" * bool(study)
    return views.Workspace(
        entity=entity,
        project=project,
        name=f"rlexp: {study or 'all studies'}",
        sections=[views.Section(name, own, is_open=True) for name, own in sections.items()],
        settings=views.WorkspaceSettings(x_axis=STEP, max_runs=25),
        runset_settings=views.RunsetSettings(filters=filters, groupby=[views.Metric("Group")]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Save a W&B workspace for rlexp's runs.")
    entity, project = os.environ.get("WANDB_ENTITY"), os.environ.get("WANDB_PROJECT")
    parser.add_argument(
        "entity",
        nargs="?" if entity else None,
        default=entity,
        help="your W&B user or team (default: WANDB_ENTITY)",
    )
    parser.add_argument(
        "--project", default=project or DEFAULT_PROJECT, help="default: WANDB_PROJECT, or rlexp"
    )
    parser.add_argument("--study", help="show only the runs with this name=")
    parser.add_argument("--keys", nargs="+", default=KEYS, help="of the parallel coordinates")
    given = parser.parse_args()
    with refusing_in_one_line():
        require_extra("A workspace", "workspace", "wandb_workspaces")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        try:
            if not wandb.login(prompt=False, verify=False):
                raise UsageError("A workspace lives on W&B's server. Run: wandb login")
            print(build_workspace(given.entity, given.project, given.study, given.keys).save().url)
        except (wandb.Error, ValueError) as error:
            raise UsageError(f"W&B saved no workspace: {error} Check the names and key.") from error
