"""Kill `train` and `compare` at random moments, and check that each ends as an unbroken one does.

    python scripts/kills.py --kills 50

A job starts with a cold cache and is killed up to three times: at a random moment of its work, or
just as it writes to the cache, or just as it saves a checkpoint, a model or a table.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from safetensors.numpy import load_file

from leaflab.data.generated import write_leaves

COMMANDS = {
    "train": "train model=atr_lenet data.size=64 train.epochs=12",
    "compare": "compare models=[atr_lenet,knn] folds=2 data.size=64 train.epochs=6",
}


class Job:
    def __init__(self, command: str, data: Path, folder: Path) -> None:
        self.out, self.cache = folder / "out", folder / "cache"
        self.line = [sys.executable, "-m", "leaflab", *COMMANDS[command].split(), "device=cpu"]
        self.line += [f"data.path={data}", f"out={self.out}"]

    def run(self, until: Callable[[], bool] = lambda: False) -> bool:
        """Return whether it was killed before it finished."""
        if (self.out / "metrics.json").exists():
            return False
        variables = os.environ | {"LEAFLAB_CACHE": str(self.cache)}
        with subprocess.Popen(self.line, env=variables, stderr=subprocess.PIPE) as process:
            while process.poll() is None and not until():
                time.sleep(0.002)
            process.kill()
            said = process.communicate()[1].decode()
        if process.returncode > 0:
            sys.exit(f"It did not carry on:\n{said}")
        return process.returncode < 0

    def moment(self, kind: str, seconds: float, rng: random.Random) -> Callable[[], bool]:
        if kind == "any":
            deadline = time.monotonic() + rng.uniform(0.15, 0.9) * seconds
            return lambda: time.monotonic() > deadline
        folder, pattern = (
            (self.cache, "*/*.part") if kind == "caching" else (self.out, "**/.*.part")
        )
        old, seen, wanted = {*folder.glob(pattern)}, set[Path](), rng.randint(1, 12)

        def writing() -> bool:
            seen.update({*folder.glob(pattern)} - old)
            return len(seen) >= (1 if kind == "caching" else wanted)

        return writing

    def weights(self) -> dict[tuple[Path, str], bytes]:
        return {
            (file.relative_to(self.out), name): values.tobytes()
            for file in self.out.rglob("model.safetensors")
            for name, values in load_file(file).items()
        }


def check(command: str, kills: int, data: Path, scratch: Path, rng: random.Random) -> None:
    unbroken, started = Job(command, data, scratch / command), time.monotonic()
    unbroken.run()
    seconds, done = time.monotonic() - started, []
    while len(done) < kills:
        job = Job(command, data, Path(tempfile.mkdtemp(dir=scratch)))
        for kind in ["caching", *rng.sample(["saving", "any"], 2)][: kills - len(done)]:
            done += [kind] * job.run(job.moment(kind, seconds, rng))
        job.run()
        if not job.weights() or job.weights() != unbroken.weights():
            sys.exit(f"{command} ended with other weights after kill {len(done)}.")
    kinds = ", ".join(f"{done.count(kind)} {kind}" for kind in sorted(set(done)))
    print(f"{command}: all {len(done)} kills ({kinds}) ended with the same weights.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=[*COMMANDS])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    kills, rng = options.kills // len(options.commands), random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        write_leaves(data := Path(scratch, "leaves"), per_class=40, size=64)
        for command in options.commands:
            check(command, kills, data, Path(scratch), rng)


if __name__ == "__main__":
    main()
