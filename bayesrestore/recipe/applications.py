"""The settings of the tasks that are not image restoration.

Every default is None, so that these sections stay out of the recipes of other tasks.
"""

from typing import Annotated, Literal

from msgspec import Meta

from bayesrestore.recipe.section import Count, Positive, Section

APPLICATIONS = ("nonlinear", "logistic", "epidemic")
# Their inputs are tables, and their few unknowns are each read alone, so they get a higher ESS.
TABLE_TASKS = ("logistic", "epidemic")
TABLE_TASK_ESS = 400

# Keys whose text is a word or a column's name, and never a path.
APPLICATION_WORDS = {
    "table.encoding",
    *("nonlinear.parameters", "nonlinear.lines", "nonlinear.logarithmic"),
    *("logistic.label", "logistic.positive", "logistic.features", "logistic.ignore"),
    *("epidemic.date", "epidemic.cases"),
}


class TableSettings(Section, frozen=True, kw_only=True):
    encoding: Annotated[
        str | None, Meta(description="Of tables that are not UTF-8, such as cp1252 or utf-16.")
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None,
        Meta(description="The decimal mark, where a table leaves it open, as in 1.234."),
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        Meta(description="Day, month and year, where a table leaves it open, as in 01/02/2024."),
    ] = None


class NonlinearSettings(Section, frozen=True, kw_only=True):
    grid: Annotated[
        str | None, Meta(description="A table of simulations: parameters, then lines.")
    ] = None
    parameters: Annotated[
        list[str] | None, Meta(description="The grid's columns that are parameters.")
    ] = None
    lines: Annotated[
        list[str] | None, Meta(description="The grid's column for each plane of the cube.")
    ] = None
    logarithmic: Annotated[
        list[str] | None, Meta(description="The parameters to estimate as their log10.")
    ] = None
    calibration: Annotated[
        Positive | None, Meta(description="Sd of the log of the multiplicative noise.")
    ] = None
    limit: Annotated[
        Positive | list[Positive] | None,
        Meta(description="The detection limit, for all lines or for each."),
    ] = None
    jump_share: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="The share of steps that are multiple-try jumps."),
    ] = None
    tries: Annotated[Count | None, Meta(description="Candidates in each jump.")] = None
    mixture: Annotated[
        bool | None, Meta(description="The input lists 2-D Gaussians: sample their mixture.")
    ] = None


class LogisticSettings(Section, frozen=True, kw_only=True):
    label: Annotated[str | None, Meta(description="The column of the two classes.")] = None
    positive: Annotated[
        str | None, Meta(description="The class whose probability is modelled.")
    ] = None
    features: Annotated[list[str] | None, Meta(description="The columns to use.")] = None
    ignore: Annotated[list[str] | None, Meta(description="Columns to leave out.")] = None
    predict: Annotated[str | None, Meta(description="A table of rows to classify.")] = None
    private: Annotated[
        bool | None, Meta(description="The inputs are sites of one study, never pooled.")
    ] = None


class EpidemicSettings(Section, frozen=True, kw_only=True):
    date: Annotated[str | None, Meta(description="The column of dates.")] = None
    cases: Annotated[str | None, Meta(description="The column of new cases.")] = None
    serial_mean: Annotated[
        Positive | None, Meta(description="The mean of the serial interval, in days.")
    ] = None
    serial_sd: Annotated[Positive | None, Meta(description="Its sd, in days.")] = None
    weekly: Annotated[
        bool | None, Meta(description="Allow for a weekly cycle in reporting. Detected if unset.")
    ] = None
    smoothness: Annotated[
        Positive | Literal["published"] | None,
        Meta(description="λ_R, the weight on the bends of R. Learned if unset."),
    ] = None
    outlier_share: Annotated[
        Positive | None,
        Meta(description="The mean reporting error, as a share of recent cases. Learned if unset."),
    ] = None
    outlier_weight: Annotated[
        Positive | Literal["published"] | None,
        Meta(description="λ_O, one weight on every day's error, in place of the share."),
    ] = None
