"""clean.py CSV JSON: tidies a price list that has a title, semicolons and decimal commas."""

import csv
import itertools
import json
import re
import sys


def price(text: str) -> float:
    return float(re.sub(r"[^-\d,]", "", text).replace(",", "."))


def main(source: str, target: str) -> None:
    with open(source, encoding="utf-8-sig", newline="") as file:
        rows = [[cell.strip() for cell in row] for row in csv.reader(file, delimiter=";")]
    body = list(itertools.dropwhile(lambda row: row != ["Symbol", "Price"], rows))[1:]
    table = [{"symbol": row[0].upper(), "price": price(row[1])} for row in body if any(row)]
    with open(target, "w") as file:
        json.dump(table, file, indent=1)


main(*sys.argv[1:])
