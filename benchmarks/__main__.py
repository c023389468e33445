"""Run benchmarks and write their tables, which the manual includes.

A topic is a module ``bench_<topic>.py`` whose ``run()`` yields table rows as dicts. Rows with
other keys than the row before start a new table.
"""

import argparse
from importlib import import_module
from itertools import groupby
from pathlib import Path

HERE = Path(__file__).parent
RESULTS = HERE.parent / "docs" / "results"
TOPICS = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def markdown_tables(rows):
    tables = []
    for header, group in groupby(rows, key=list):
        lines = [header, ["---"] * len(header), *(row.values() for row in group)]
        tables.append("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines))
    return "\n".join(tables)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"default: all of {', '.join(TOPICS)}")
    topics = parser.parse_args().topics or TOPICS
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"unknown topics {sorted(unknown)}; choose from {TOPICS}")
    RESULTS.mkdir(exist_ok=True)
    for topic in topics:
        rows = []
        for row in import_module(f"benchmarks.bench_{topic}").run():
            print(topic, *row.values(), sep=" | ", flush=True)
            rows.append(row)
        (RESULTS / f"{topic}.md").write_text(markdown_tables(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
