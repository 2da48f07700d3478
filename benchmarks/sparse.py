"""Measures the sparse decoder against OMP and basis pursuit, and prints Markdown tables.

./run python benchmarks/sparse.py [--quick] [--figure docs/img/decoder.png] [PART ...]

Times are the solving thread's CPU time. Budgets are wall time, so a busy machine lowers the rates,
unless --cpu-budgets is given.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import thread_time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.sparse_interfaces import time_interfaces
from benchmarks.sparse_trials import (
    Outcome,
    basis_pursuit,
    decode,
    measure,
    omp,
    play,
    print_table,
    unseen_matrices,
)
from cs_recovery.sparse import Network, SparseDecoder, pacing

SHAPES = {"7x15": (7, 15), "15x50": (15, 50), "10x100": (10, 100)}
PARTS = ("paper", "policy", "decode", "large", "interfaces")
SHORT_BUDGET = 3e-4

Outcomes = dict[str, dict[str, Outcome]]  # By size, then by method.


def budget_for(shape: tuple[int, int]) -> float:
    """Five times what HiGHS takes for basis pursuit."""
    outcome = measure(basis_pursuit(False), unseen_matrices(shape), 10)
    return 5 * float(np.median(outcome.processor_seconds))


def print_percentages(title: str, outcomes: Outcomes, timed: bool = False) -> None:
    def cell(outcome: Outcome | None) -> str:
        if outcome is None:
            return ""
        return (
            f"{outcome.percent:.1f}" + f" ({1e3 * outcome.processor_seconds.mean():.3f} ms)" * timed
        )

    methods = dict.fromkeys(method for by_method in outcomes.values() for method in by_method)
    rows = [[name, *(cell(one.get(name)) for one in outcomes.values())] for name in methods]
    print_table(title, ["", *outcomes], rows)


def paper(many: int, few: int, budgets: dict[str, float]) -> Outcomes:
    outcomes: Outcomes = {}
    for size in SHAPES:
        network = Network.load(size)
        run, by_network = partial(measure, matrices=[network.matrix]), partial(play, True)
        results = {
            "OMP": run(omp, signals=many),
            "BP": run(basis_pursuit(False), signals=many),
            "Nonnegative BP": run(basis_pursuit(True), signals=many),
            "RL+MCTS, policy alone": run(by_network(network=network), signals=many),
        }
        if size == "10x100":
            limited = partial(by_network, network="10x100-d6")
            results["RL+MCTS (d=2, M=0)"] = run(limited(0, 2), signals=many)
            results["RL+MCTS (d=6, M=1500)"] = run(limited(1500, 6), signals=few)
        else:
            results["RL+MCTS (M=500)"] = run(by_network(500, network=network), signals=few)
        search = partial(decode, budgets[size], nonnegative=True)
        results["decode"] = run(search(), signals=few)
        results["decode, no network"] = run(search(learned=False), signals=few)
        outcomes[size] = results
    print_percentages("Percent recovered on the shipped matrices", outcomes)
    for size, results in outcomes.items():
        rows = [
            [name, *(f"{1e3 * seconds:.2f}" for seconds in outcome.processor_seconds.mean(axis=1))]
            for name, outcome in results.items()
        ]
        header = [size, *(f"k={k}" for k in range(1, SHAPES[size][0]))]
        print_table(f"Milliseconds for one signal, {size}", header, rows)
    return outcomes


def draw_figure(outcomes: Outcomes, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4.4), layout="constrained")
    methods = list(dict.fromkeys(name for results in outcomes.values() for name in results))
    lines = {}
    for axes, (size, results) in zip(figure.subplots(1, 3), outcomes.items(), strict=True):
        for name, outcome in results.items():
            style = "--" if name.endswith(("BP", "OMP", "network")) else "o-"
            rates = 100 * outcome.recovered.mean(axis=1)
            ks = range(1, len(rates) + 1)
            (lines[name],) = axes.plot(ks, rates, style, color=f"C{methods.index(name)}", ms=3)
        axes.set(title=size, xlabel="nonzeros k", ylabel="percent recovered", xticks=ks)
        axes.grid(alpha=0.3)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=100)


def policy(many: int) -> None:
    methods = {
        "OMP, told k": omp,
        "Greedy least squares, no network": play(False, nonnegative=True, learned=False),
        "The any-matrix policy": play(False, nonnegative=True),
    }
    outcomes = {
        size: {name: measure(one, unseen_matrices(shape), many) for name, one in methods.items()}
        for size, shape in SHAPES.items()
    }
    print_percentages("One pass with no search, U[0,1] entries", outcomes, timed=True)


def decoding(few: int, budgets: dict[str, float]) -> None:
    cases = {
        "U[0,1] entries": (True, None, list(SHAPES)),
        "N(0,1) entries": (False, None, list(SHAPES)),
        "U[0,1] entries, 40 dB": (True, 40.0, ["15x50"]),
    }
    checks = []
    for case, (nonnegative, decibels, sizes) in cases.items():
        outcomes: Outcomes = {}
        for size in sizes:
            search = partial(decode, nonnegative=nonnegative)
            methods = {
                "OMP, told k": omp,
                "Nonnegative BP" if nonnegative else "BP": basis_pursuit(nonnegative),
                "decode": search(budgets[size]),
                "decode, no network": search(budgets[size], learned=False),
                "decode in 0.3 ms": search(SHORT_BUDGET),
                "decode in 0.3 ms, no network": search(SHORT_BUDGET, learned=False),
            }
            matrices = unseen_matrices(SHAPES[size])
            outcomes[size] = {
                name: measure(method, matrices, few, nonnegative=nonnegative, decibels=decibels)
                for name, method in methods.items()
            }
            ours = outcomes[size]["decode"]
            times = ours.seconds if pacing.clock is not thread_time else ours.processor_seconds
            spent = np.percentile(times / budgets[size], [50, 99, 99.9, 100])
            wrong = int((ours.certified & ~ours.recovered).sum())
            certified = f"{100 * ours.certified.mean():.1f}"
            checks.append([f"{case}, {size}", certified, wrong, *(f"{one:.2f}" for one in spent)])
        print_percentages(f"Percent recovered on unseen matrices, {case}", outcomes)
    header = ["", "Percent certified", "Certified but wrong", "Time / budget: median"]
    print_table("Certificates and deadlines", [*header, "99%", "99.9%", "worst"], checks)


def large(few: int) -> None:
    rows = []
    for shape, k, budget, signals in (
        ((256, 1024), 40, 0.01, few),
        ((64, 256), 24, 0.01, few // 4),
    ):
        matrices = unseen_matrices(shape, 2)
        started = thread_time()
        SparseDecoder(matrices[0])
        setup = thread_time() - started
        for nonnegative in (True, False):
            methods = [omp, basis_pursuit(nonnegative), decode(budget, nonnegative=nonnegative)]
            methods.append(decode(budget, nonnegative=nonnegative, learned=False))
            row = [f"{shape[0]}x{shape[1]}, k = {k}, {'U[0,1]' if nonnegative else 'N(0,1)'}"]
            for method in methods:
                if method is methods[1] and shape[0] > 100:  # It takes seconds.
                    row.append("")
                    continue
                one = measure(method, matrices, signals, nonnegative=nonnegative, sparsities=[k])
                row.append(f"{one.percent:.0f} ({1e3 * one.processor_seconds.mean():.1f} ms)")
            rows.append([*row, f"{1e3 * budget:.0f} ms", f"{1e3 * setup:.0f} ms"])
    header = ["", "OMP, told k", "BP", "decode", "decode, no network", "Budget", "Setting up"]
    print_table("Larger problems: percent recovered, and mean time", header, rows)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"from: {', '.join(PARTS)}")
    parser.add_argument("--quick", action="store_true", help="a twentieth of the signals")
    parser.add_argument("--figure", type=Path, help="draw the paper's Figure 1 into this file")
    parser.add_argument("--cpu-budgets", action="store_true", help="count budgets in CPU time")
    parser.add_argument("--budget", type=float, help="seconds, in place of five times HiGHS's time")
    arguments = parser.parse_args(argv)
    if arguments.cpu_budgets:
        pacing.clock = thread_time
    parts = arguments.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    many, few = (50, 10) if arguments.quick else (1000, 200)
    with threadpool_limits(1):
        budgets = {size: arguments.budget or budget_for(shape) for size, shape in SHAPES.items()}
        row = ["Budget", *(f"{1e3 * budget:.1f} ms" for budget in budgets.values())]
        print_table("The time that decode may take", ["", *SHAPES], [row])
        if "paper" in parts:
            outcomes = paper(many, few, budgets)
            if arguments.figure:
                draw_figure(outcomes, arguments.figure)
        if "policy" in parts:
            policy(many)
        if "decode" in parts:
            decoding(few, budgets)
        if "large" in parts:
            large(few)
    if "interfaces" in parts:
        time_interfaces(arguments.quick)


if __name__ == "__main__":
    main()
