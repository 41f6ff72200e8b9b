"""A target's kept corpus: one input a line, with Python's escapes."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGETS = sorted(path.stem for path in HERE.glob("targets/*.c"))


def read(target):
    lines = (HERE / f"corpus/{target}.txt").read_bytes().split(b"\n")[:-1]
    return [line.decode("unicode_escape").encode("latin-1") for line in lines]


def write(target, inputs):
    lines = {data.decode("latin-1").encode("unicode_escape") + b"\n" for data in inputs}
    (HERE / f"corpus/{target}.txt").write_bytes(b"".join(sorted(lines)))


def unpack(inputs, folder, prefix="kept"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{prefix}-{number}" for number in range(len(inputs))]
    for path, data in zip(paths, inputs):
        path.write_bytes(data)
    return paths
