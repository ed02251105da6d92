#!/usr/bin/env python3
"""Prints the outputs of the csv-stats card as one JSON object."""

import csv
import json
import math
import os


def total(cells: list[str]) -> float | None:
    """The sum of a column, or None if it is not numeric."""
    try:
        result = math.fsum(float(cell) for cell in cells if cell)
    except ValueError:
        return None
    if not math.isfinite(result):
        return None
    return int(result) if result.is_integer() else result


def stats(path: str, wanted: list[str]) -> dict[str, object]:
    with open(path, newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file)
        columns, rows = list(reader.fieldnames or []), list(reader)
    if unknown := [name for name in wanted if name not in columns]:
        return {
            "status": "error",
            "reason": "unknown_column",
            "message": f"{path} has no column {', '.join(unknown)}",
            "suggestion": f"Its columns are: {', '.join(columns)}.",
        }
    sums = {name: total([row[name] for row in rows]) for name in wanted or columns}
    totals = {name: value for name, value in sums.items() if value is not None}
    return {"rows": len(rows), "totals": totals}


if __name__ == "__main__":
    chosen = json.loads(os.environ.get("INPUT_column", "[]"))
    print(json.dumps(stats(os.environ["INPUT_file"], chosen)))
