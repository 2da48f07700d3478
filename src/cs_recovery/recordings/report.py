"""Words the findings of a comparison, for the terminal and as one self-contained HTML page."""

from __future__ import annotations

import base64
import html
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cs_recovery.recordings.compare import Finding
from cs_recovery.recordings.recording import printable
from cs_recovery.recordings.trials import Score

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Dropouts and recovery</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2933; background: #fff;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem } h3 { margin: 2.5rem 0 .5rem; border-top: 1px solid #d9dee3;
  padding-top: 1rem } h4 { margin: 1.2rem 0 .3rem }
small, figcaption, footer { color: #52606d; font-weight: normal } footer { margin: 3rem 0 }
.table { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #e4e7eb }
th:first-child, td:first-child { text-align: left }
.chosen { background: #fdf0e6; font-weight: 600 }
pre { background: #f5f7fa; padding: .8rem; white-space: pre-wrap; user-select: all }
figure { margin: 1rem 0 } img { width: 100% } a { color: #0072b2 }
</style></head><body><h1>Dropouts and recovery</h1>
"""
_FOOT = """<footer>A signal's error is the geometric mean, over its channels, of the RMS error
divided by that of holding the last value: below 1 is better than holding. Times are for one message
on the machine that made this report, learning included. Looking ahead is for recordings only:
<code>cs-recovery repair</code> does it, and the node cannot.</footer></body></html>
"""


def _duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} \N{MICRO SIGN}s"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def _share(part: int, whole: int) -> str:
    if not part:
        return "0%"
    return f"{part / whole:.1%}" if part >= whole / 1000 else "<0.1%"


def _lost_messages(finding: Finding) -> str:
    lost = finding.dropouts.lost_messages
    return _share(lost, lost + finding.dropouts.messages)


def _facts(finding: Finding) -> Iterator[str]:
    found = finding.dropouts
    rate = f", one every {_duration(found.period)}" if found.period else ""
    yield f"Messages: {found.messages:,}{rate}."
    yield f"Lost whole: {found.lost_messages:,} ({_lost_messages(finding)})."
    if found.outages:
        yield f"Silences longer than max_gap: {found.outages:,}."
    if found.values:
        share = _share(found.lost_values, found.values)
        yield f"Values lost from the messages that came: {found.lost_values:,} ({share})."
    if found.absent_values:
        share = _share(found.absent_values, found.values)
        yield f"Values never seen, or gone for longer than max_gap: {share}."
    if found.gaps:
        yield f"Samples missed in a row, on average: {found.gap_samples / found.gaps:.1f}."
    if found.longest_gap:
        yield f"Longest gap, from reading to reading: {_duration(found.longest_gap)}."


def _cells(score: Score) -> list[str]:
    error = f"{score.error:.3g}" if score.error < 999 else f"{score.error:,.0f}"
    return [score.method, error, f"{score.filled:.0%}", _duration(score.seconds)]


def as_text(path: Path, findings: Sequence[Finding]) -> str:
    lines = [str(path)] if findings else [f"{path} has no topics."]
    for finding in findings:
        lines += ["", f"{finding.topic} ({finding.type_name})"]
        lines += [f"  {line}" for line in (*_facts(finding), *finding.notes, finding.trial) if line]
        if finding.scores:
            for cells in (["method", "error", "filled", "time"], *map(_cells, finding.scores)):
                lines.append("    {:<22}{:>9}{:>8}{:>10}".format(*cells))
            lines += [f"  The error is the {finding.measure}. Use:", f"    {finding.command}"]
    return "\n".join(map(printable, lines))


def _escaped(text: object) -> str:
    return html.escape(printable(text))


def _table(heads: Iterable[str], rows: Iterable[tuple[Iterable[str], bool]]) -> str:
    """The cells are HTML. Each row comes with whether it is the chosen one."""
    head = "".join(f'<th scope="col">{text}</th>' for text in heads)
    body = "".join(
        ('<tr class="chosen">' if chosen else "<tr>") + "".join(f"<td>{c}</td>" for c in cells)
        for cells, chosen in rows
    )
    return f'<div class="table"><table><tr>{head}{body}</table></div>'


def _overview(anchor: str, finding: Finding) -> list[str]:
    found = finding.dropouts
    cells = (
        f"{found.messages:,}",
        _lost_messages(finding),
        _share(found.lost_values, found.values) if found.values else "-",
        _duration(found.longest_gap) if found.longest_gap else "-",
        finding.method or "-",
    )
    return [f'<a href="#{anchor}">{_escaped(finding.topic)}</a>', *map(_escaped, cells)]


def _section(anchor: str, finding: Finding) -> Iterator[str]:
    kind = _escaped(finding.type_name)
    yield f'<h3 id="{anchor}">{_escaped(finding.topic)} <small>{kind}</small></h3><ul>'
    yield from (f"<li>{_escaped(line)}</li>" for line in (*_facts(finding), *finding.notes))
    yield "</ul>"
    if not finding.scores:
        return
    yield f"<h4>Methods</h4><p>{_escaped(finding.trial)}</p>"
    heads = ("Method", finding.measure[0].upper() + finding.measure[1:], "Filled", "Time")
    yield _table(heads, ((_cells(s), s.method == finding.method) for s in finding.scores))
    yield f"<h4>Settings for the node</h4><pre>{_escaped(finding.command)}</pre>"
    for picture in finding.pictures:
        caption, data = _escaped(picture.caption), base64.b64encode(picture.png).decode()
        yield f"<figure><figcaption>{caption}</figcaption>"
        yield f'<img alt="True, damaged and recovered data: {caption}"'
        yield f'src="data:image/png;base64,{data}"></figure>'


def as_html(recordings: Sequence[tuple[Path, Sequence[Finding]]]) -> str:
    parts = [_HEAD]
    heads = ("Topic", "Messages", "Lost whole", "Values lost", "Longest gap", "Use")
    for number, (path, findings) in enumerate(recordings):
        anchored = [(f"topic-{number}-{i}", finding) for i, finding in enumerate(findings)]
        parts.append(f"<h2>{_escaped(path)}</h2>")
        parts.append(_table(heads, ((_overview(*pair), False) for pair in anchored)))
        parts += (part for pair in anchored for part in _section(*pair))
    return "\n".join([*parts, _FOOT])
