"""Time leaflab beside its peers on any image folder, on the CPU or a GPU.

    python scripts/benchmark.py ~/leaves --tasks train predict

Every contestant runs in its own process with a cold cache, in alternation, `--repeats` times.
docs/performance.md describes the tasks and the contestants.
"""

import argparse
import importlib.util
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from launching import Launcher, Result
from study_race import Design, one_round

from leaflab import read_dataset, read_image
from leaflab.data.notes import Notes
from leaflab.data.splits.grouping import group_photos
from leaflab.data.splits.splitting import LEFT_OUT, split_photos
from leaflab.data.store import open_store
from leaflab.runtime import choose_runtime

MODELS = ("atr_lenet", "se_alexnet", "alexnet_inception", "vgnet", "evgg16")
PEERS = ("plain", "tuned", "ultralytics")
VGNET_STEPS = 5000
PHONE_SIZE = (4000, 3000)


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.launcher = Launcher(scratch, options.share_imports)
        self.workers: dict[bool, int] = {}
        installed = bool(importlib.util.find_spec("ultralytics"))
        self.peers = [peer for peer in options.peers if peer != "ultralytics" or installed]
        self.best_peers = [peer for peer in self.peers if peer != "plain"] or self.peers
        table = read_dataset(options.data)
        store = open_store(table["path"].tolist(), 32)
        table = table.drop(index=list(store.unreadable)).reset_index(drop=True)
        grouping = group_photos(table, store, Notes())
        table["split"] = split_photos(table, grouping, {"test": 0.15, "val": 0.15}, 0, print)
        self.table = table[table["split"] != LEFT_OUT]

    def photos(self, most: int | None = None, phone_sized: bool = False) -> str:
        """Return a train/val/test tree of copies, the same for every contestant."""
        root = self.scratch / f"photos-{most}-{phone_sized}"
        share = min((most or len(self.table)) / len(self.table), 1)
        parts = self.table.groupby(["split", "label"])
        chosen = pd.concat(
            g.sample(max(round(share * len(g)), 1), random_state=0) for _, g in parts
        )

        # Whole batches only, since contestants treat a short last one differently.
        training = chosen[chosen["split"] == "train"]
        if len(training) > self.options.batch_size:
            spare = len(training) % self.options.batch_size
            chosen = chosen.drop(training.sample(spare, random_state=0).index)

        # They keep their names, whose order tells the search for leaks where to look.
        names = chosen["path"].map(lambda path: Path(path).stem)
        names = names.mask(names.duplicated(), names + "-" + names.index.astype(str))

        def copy(row: Any) -> None:
            target = root / row.split / row.label / f"{names[row.Index]}.jpg"
            target.parent.mkdir(parents=True, exist_ok=True)
            if phone_sized:
                read_image(row.path).resize(PHONE_SIZE).save(target, quality=92)
            else:
                shutil.copyfile(row.path, target)

        if not root.exists():
            with ThreadPoolExecutor() as pool:
                list(pool.map(copy, chosen.itertuples()))
        return str(root)

    def run(self, contestant: str, **job: Any) -> Result:
        shared = {"device": self.options.device, "batch_size": self.options.batch_size}
        return self.launcher.run(contestant, shared | job)

    def run_tuned(self, phone_sized: bool, **job: Any) -> Result:
        """The first time, try every worker count, and from then on use the fastest."""
        if phone_sized in self.workers:
            return self.run("tuned", workers=self.workers[phone_sized], **job)
        tried = {
            workers: self.run("tuned", workers=workers, **job) for workers in self.options.workers
        }
        self.workers[phone_sized] = min(tried, key=lambda workers: tried[workers]["seconds"])
        return tried[self.workers[phone_sized]]

    def entrants(
        self, names: Sequence[str], phone_sized: bool = False, **job: Any
    ) -> dict[str, Callable[[], Result]]:
        def entrant(name: str) -> Callable[[], Result]:
            if name == "tuned":
                return lambda: self.run_tuned(phone_sized, **job)
            return lambda: self.run(name, workers=max(self.options.workers), **job)

        return {name: entrant(name) for name in names}

    def race(self, title: str, entrants: dict[str, Callable[[], Result]]) -> None:
        rounds = [
            {name: run() for name, run in entrants.items()} for _ in range(self.options.repeats)
        ]
        report(title, rounds)

    def train(self) -> None:
        data = self.photos(self.options.photos)
        for model in self.options.models:
            job = {"data": data, "model": model, "epochs": self.options.epochs}
            entrants = self.entrants([*self.peers, "leaflab", "ceiling"], **job)
            self.race(f"{model}, {self.options.epochs} epochs", entrants)

    def large(self) -> None:
        data = self.photos(self.options.phone_photos, phone_sized=True)
        job = {"data": data, "model": "resnet18", "epochs": 20}
        # A loader's workers take a batch each, so with few batches most of them would idle.
        job["batch_size"] = 8
        self.race(
            "12-megapixel photos, resnet18, 20 epochs in batches of 8",
            self.entrants([*self.best_peers, "leaflab"], True, **job),
        )

    def accuracy(self) -> None:
        job = {"data": self.photos(self.options.photos), "model": "resnet18", "epochs": 10}
        rounds = []
        for seed in range(self.options.repeats):
            entrants = self.entrants(self.best_peers, seed=seed, **job)
            results = {name: run() for name, run in entrants.items()}
            target = max(accuracy for result in results.values() for _, accuracy in result["curve"])
            results["leaflab"] = self.run("recipe", seed=seed, target=target, **job)
            for result in results.values():
                reached = (at for at, accuracy in result["curve"] if accuracy >= target - 1e-6)
                result |= {"seconds": next(reached, float("inf")), "speed": None}
                result["accuracy"] = max(accuracy for _, accuracy in result["curve"])
            rounds.append(results)
        report("Time to the best validation accuracy of a 10-epoch resnet18", rounds)

    def frozen(self) -> None:
        job = {"data": self.photos(self.options.photos), "size": self.options.frozen_size}
        steps = self.options.frozen_steps
        run = partial(self.run, "frozen", **job)
        entrants = {
            "trunk at every step": partial(run, steps=steps, cached=False),
            "leaflab": partial(run, steps=steps),
        }
        if steps != VGNET_STEPS:
            entrants[f"leaflab, {VGNET_STEPS} steps"] = partial(run, steps=VGNET_STEPS)
        self.race(f"VGNet's recipe, {steps} steps; the speed counts all of training", entrants)

    def study(self) -> None:
        options, device = self.options, str(choose_runtime(self.options.device).device)
        pythons = {"leaflab": sys.executable} | ({"earlier": p} if (p := options.earlier) else {})
        designs = {
            "frozen": Design(["resnet18"], options.rates, 5, frozen=True),
            "tuned": Design(["resnet18"], [1e-3], options.epochs, frozen=False),
            "papers": Design(options.models, [1e-4], options.epochs, frozen=False),
        }
        for name in options.studies:
            workers = None if name == "papers" else options.workers[0]
            job = designs[name], self.photos(options.photos), device.partition(":")[0], pythons
            rounds = [one_round(*job, workers) for _ in range(options.repeats)]
            report(f"A five-fold study, {name}: {designs[name]}", rounds)

    def photo(self) -> None:
        run = str(self.scratch / "one-photo")
        job = {"model": self.options.predict_model, "data": self.photos(60)}
        self.run("leaflab", epochs=1, out=run, **job)
        rounds = [
            self.run("photo", run=run, **job)["milliseconds"] for _ in range(self.options.repeats)
        ]
        rounds = [{name: {"ms": ms} for name, ms in own.items()} for own in rounds]
        report(f"predict with {job['model']} on one photo, in a warm process", rounds)

    def predict(self) -> None:
        run = str(self.scratch / "run")
        job = {"model": self.options.predict_model, "task": "predict", "run": run}
        self.run("leaflab", data=self.photos(60), model=job["model"], epochs=1, out=run)
        names = [*(peer for peer in self.peers if peer != "ultralytics"), "leaflab"]
        for title, most, phone_sized in (
            ("photos as given", self.options.photos, False),
            ("12-megapixel photos", self.options.phone_photos, True),
        ):
            entrants = self.entrants(names, phone_sized, data=self.photos(most, phone_sized), **job)
            self.race(f"predict with {job['model']}, {title}", entrants)


def report(title: str, rounds: list[dict[str, Result]]) -> None:
    """Print a Markdown table of medians, with the range of the repeats."""
    columns = {"speed": ("images/s", 1), "seconds": ("whole job, s", 1), "peak_gb": ("peak GB", 1)}
    columns |= {"gpu_gb": ("GPU GB", 1), "accuracy": ("accuracy", 3), "ms": ("ms", 1)}
    columns |= {"training_share": ("training and validating, %", 1)}
    columns = {key: column for key, column in columns.items() if rounds[0]["leaflab"].get(key)}
    print(f"\n### {title}\n\n| | " + " | ".join(name for name, _ in columns.values()) + " |")
    print("|---" * (len(columns) + 1) + "|")
    for name in rounds[0]:
        cells = []
        for key, (_, digits) in columns.items():
            values = [
                results[name][key] for results in rounds if results[name].get(key) is not None
            ]
            digits = 0 if values and min(values) > 300 else digits
            cell = f"{statistics.median(values):.{digits}f}" if values else ""
            if len(values) > 1 and not key.endswith("gb"):
                cell += f" ({min(values):.{digits}f} to {max(values):.{digits}f})"
            cells.append(cell)
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    tasks = ("train", "study", "accuracy", "large", "frozen", "predict", "photo")
    cores = os.cpu_count() or 1
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("data", help="any data set that leaflab reads")
    add("--tasks", nargs="+", choices=tasks, default=tasks)
    add("--models", nargs="+", default=MODELS)
    add("--peers", nargs="+", choices=PEERS, default=PEERS)
    add("--device", default="auto")
    add("--repeats", type=int, default=3)
    add("--epochs", type=int, default=3)
    add("--batch-size", type=int, default=32)
    add("--photos", type=int, default=800, help="use a sample of at most this many")
    add("--phone-photos", type=int, default=100, help="how many to upscale to 12 megapixels")
    add(
        "--workers",
        type=int,
        nargs="+",
        default=[cores // 2, cores] + [0] * (cores < 4),
        help="loader worker counts to try",
    )
    add("--studies", nargs="+", choices=("frozen", "tuned", "papers"), default=("frozen", "tuned"))
    add("--rates", type=float, nargs="+", default=(1e-3, 3e-3), help="of the frozen study")
    add("--earlier", help="a Python with another version of leaflab, to run the studies too")
    add("--frozen-steps", type=int, help="without the cache: 1000 on a GPU, else 50")
    add("--frozen-size", type=int, default=224)
    add("--predict-model", default="resnet18")
    add(
        "--share-imports",
        action=argparse.BooleanOptionalAction,
        help="import once, fork each job, and charge it for the imports (the default on a GPU)",
    )
    options, began = parser.parse_args(), time.time()
    runtime = choose_runtime(options.device)
    on_gpu = runtime.device.type != "cpu"
    options.frozen_steps = options.frozen_steps or (1000 if on_gpu else 50)
    if options.share_imports is None:
        options.share_imports = runtime.device.type == "cuda"
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LEAFLAB_CACHE"] = scratch
        bench = Bench(options, Path(scratch))
        for task in options.tasks:
            getattr(bench, task)()
        print(f"\nWorkers of the tuned loader, by whether photos are phone-sized: {bench.workers}")
    print(f"On {runtime.hardware()} with {cores} cores, in {time.time() - began:.0f} s.")


if __name__ == "__main__":
    main()
