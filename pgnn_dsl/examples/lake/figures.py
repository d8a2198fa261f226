"""The study's figures. `scores` has a row for each model, seed and share of the training dates."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

import pgnn_dsl

# Okabe and Ito's colours, which colour-blind readers can tell apart, and a marker for print.
STYLES = {
    "PHY": ("#777777", "X"),
    "SVM": ("#CC79A7", "v"),
    "LSBoost": ("#E69F00", "^"),
    "NN": ("#56B4E9", "s"),
    "PGNN0": ("#009E73", "D"),
    "PGNN": ("#0072B2", "o"),
    "PGNN+": ("#D55E00", "*"),
}
LABELS = {"rmse": "Test RMSE (°C)", "inconsistency": "Physical inconsistency"}
PROFILES = 4
_DENSITY = pgnn_dsl.loads("use water\nvar T: degC\ndensity: rho(T) = 0")


def accuracy_and_consistency(scores: pd.DataFrame, title: str) -> Figure:
    figure = Figure((5.6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, runs in scores[scores["share"] == 1].groupby("model", sort=False):
        x, y = runs["inconsistency"], runs["rmse"]
        axes.errorbar(x.mean(), y.mean(), y.std(), x.std(), capsize=3, linestyle="", **_style(str(name), 8))
    axes.set(xlabel=LABELS["inconsistency"], ylabel=LABELS["rmse"])
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def training_size(scores: pd.DataFrame) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    sizes = scores.groupby("share")["rows"].mean()
    for axes, (measure, label) in zip(figure.subplots(1, 2), LABELS.items(), strict=True):
        for name, runs in scores.groupby("model", sort=False):
            by_share = runs.groupby("share")[measure]
            axes.errorbar(sizes, by_share.mean(), by_share.std(), capsize=2, **_style(str(name), 5))
        axes.set(xscale="log", xlabel="Training observations", ylabel=label)
        axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(alpha=0.25)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def density_profiles(predictions: pd.DataFrame) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    dates = _sample_dates(predictions)
    panels = figure.subplots(1, len(dates), sharey=True, squeeze=False)[0]
    for axes, day in zip(panels, dates, strict=True):
        profile = predictions[predictions["date"] == day]
        for name in STYLES:
            axes.plot(density(profile[name]) - 1000, profile["depth"], linewidth=1.2, **_style(name, 2.5))
        axes.plot(density(profile["observed"]) - 1000, profile["depth"], "ko", markersize=4, label="observed")
        axes.set_title(f"{day:%Y-%m-%d}", fontsize="medium")
        axes.locator_params("x", nbins=3)
    panels[0].set_ylabel("Depth (m)")
    panels[0].invert_yaxis()
    figure.supxlabel("Density − 1000 (kg/m³)", fontsize="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def density_curve() -> Figure:
    figure = Figure((4.5, 2.8), layout="constrained")
    axes = figure.subplots()
    temperatures = pd.Series(np.linspace(0, 30, 301))
    axes.plot(temperatures, density(temperatures), color="black")
    axes.set(xlabel="Temperature (°C)", ylabel="Density (kg/m³)")
    axes.grid(alpha=0.25)
    return figure


def density(temperatures: pd.Series) -> np.ndarray:
    """In kg/m³. The residual of "density = 0" is the density, so the formula is not written twice."""
    return _DENSITY.residuals(T=temperatures.to_numpy())["density"].numpy()


def _sample_dates(predictions: pd.DataFrame) -> list[pd.Timestamp]:
    """The best-sampled date in each quarter of the sampled season; no model has a say in which."""
    sizes = predictions.groupby("date").size()
    sizes = sizes[sizes >= sizes.max() / 2]
    quarters = pd.cut(pd.DatetimeIndex(sizes.index).day_of_year, PROFILES, labels=False)
    return list(sizes.groupby(quarters).idxmax())


def _style(model: str, size: float) -> dict:
    color, marker = STYLES[model]
    return {
        "label": model,
        "color": color,
        "marker": marker,
        "markersize": size * (1.6 if marker == "*" else 1),
    }
