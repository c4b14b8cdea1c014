import os
import platform
from argparse import ArgumentParser
from importlib import import_module

from benchmarks.corpora import VARIABLE

# Each is a module whose `run(quick)` prints its tables.
NAMES = [
    *("accuracy", "traffic", "speed", "commands", "scaling", "memory", "drift"),
    *("kafka", "kafka-memory", "http", "review"),
]


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description="Print Markdown tables of measurements.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; all if none is given")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that the benchmarks run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"unknown benchmark {min(unknown)!r}: choose from {', '.join(NAMES)}")
    if not os.path.isdir(os.environ.get(VARIABLE, "")):  # noqa: PTH112 (Path takes "" for ".")
        parser.error(f"set {VARIABLE} to the folder of corpora")
    try:
        modules = [name.replace("-", "_") for name in arguments.names or NAMES]
        benchmarks = [import_module(f"benchmarks.{module}") for module in modules]
    except ModuleNotFoundError as error:
        parser.error(f'{error}: install the peers with pip install -e ".[bench]"')
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores.")
    if arguments.quick:
        print("Quick run: the sizes are too small for the figures to mean anything.")
    for benchmark in benchmarks:
        benchmark.run(arguments.quick)


main()
