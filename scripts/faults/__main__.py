"""The long run: `python -m scripts.faults`. It exits with an error at the first broken promise."""

import argparse
import faulthandler
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial

from scripts.faults.cluster import LocalCluster
from scripts.faults.injections import BROKER_FAULTS, FAULTS, OUTAGES, Injector
from scripts.faults.markers import AFFECTED_VERSION, VICTIMS, abort_next, confined_rigs, skip_markers
from scripts.faults.rig import BROKER_PROPERTIES
from scripts.faults.rounds import JOBS, LINE_JOBS, run_round


def main():
    parser = argparse.ArgumentParser(prog="python -m scripts.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200, help="inject at least this many")
    parser.add_argument(
        "--transactions", type=int, default=2_000_000, help="have at least this many accepted"
    )
    parser.add_argument("--rate", type=int, default=800, help="records a second for each job")
    parser.add_argument("--outage", type=float, default=180, help="seconds of the one long outage")
    parser.add_argument("--kafka", default=AFFECTED_VERSION, help="the brokers' version")
    parser.add_argument(
        "--jobs", nargs="+", choices=JOBS | LINE_JOBS, default=list(JOBS), help="run side by side"
    )
    arguments = parser.parse_args()
    faulthandler.enable()
    chance, started = random.Random(arguments.seed), time.monotonic()
    injected, totals, gaps = [], Counter(), Counter()
    folder = tempfile.mkdtemp(prefix="mhui-faults-")

    def tell(fault, scope):
        injected.append(fault)
        print(f"{time.monotonic() - started:6.0f} s  fault {len(injected)}, {scope}: {fault}", flush=True)

    away = arguments.outage
    kinds = [*FAULTS.items(), ("SIGKILL", Injector.kill)]
    with LocalCluster(3, BROKER_PROPERTIES, arguments.kafka) as cluster:
        with ExitStack() as stack:
            jobs = confined_rigs(stack, cluster, folder, VICTIMS)
            skip_markers(cluster, jobs)
            for victim, (rig, feed) in zip(VICTIMS, jobs, strict=True):
                tell(f"marker skipped in the {victim}", rig.job.window.scope or "partition")
                totals.update(abort_next(rig, feed)._asdict())
                totals["checkpoints mended"] += rig.workers[0].log.count("Kafka lost part")
        while len(injected) < arguments.faults or totals["accepted"] < arguments.transactions:
            plans = [(scope, chance.sample(kinds, len(kinds))) for scope in arguments.jobs]
            outages = [(name, partial(fault, away=away)) for name, fault in OUTAGES.items()]
            cluster_faults, away = [*BROKER_FAULTS.items(), *outages], 2
            seed = chance.getrandbits(32)
            audits, its_gaps = run_round(cluster, folder, plans, cluster_faults, seed, arguments.rate, tell)
            gaps |= its_gaps
            for scope, found in zip(arguments.jobs, audits, strict=True):
                print(f"{scope} passed: {found}", flush=True)
                totals.update(found._asdict())
    shutil.rmtree(folder)  # after a failure it stays, with the workers' logs
    print(f"\nPassed {len(injected)} faults in {(time.monotonic() - started) / 60:.0f} minutes.")
    for name, count in [*totals.items(), *sorted(Counter(injected).items())]:
        print(f"{count:>12,}  {name}")
    print("The longest gaps between finals:")
    for name, seconds in gaps.items():
        print(f"{seconds:>10.1f} s  {name}")


if __name__ == "__main__":
    main()
