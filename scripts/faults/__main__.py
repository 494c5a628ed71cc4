"""The long run: `python -m scripts.faults`. It exits with an error at the first broken promise."""

import argparse
import faulthandler
import random
import shutil
import tempfile
import time
from collections import Counter
from functools import partial

from mhui_stream.demo.local_broker import LocalBroker
from scripts.faults.injections import BROKER_FAULTS, FAULTS, Injector
from scripts.faults.rig import BROKER_PROPERTIES
from scripts.faults.rounds import JOBS, run_round


def main():
    parser = argparse.ArgumentParser(prog="python -m scripts.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200, help="inject at least this many")
    parser.add_argument(
        "--transactions", type=int, default=2_000_000, help="have at least this many accepted"
    )
    parser.add_argument("--rate", type=int, default=1300, help="records a second for each job")
    parser.add_argument("--outage", type=float, default=180, help="seconds of the one long broker outage")
    parser.add_argument("--scopes", nargs="+", choices=JOBS, default=list(JOBS), help="a job for each")
    arguments = parser.parse_args()
    faulthandler.enable()
    chance, started = random.Random(arguments.seed), time.monotonic()
    injected, totals = [], Counter()
    folder = tempfile.mkdtemp(prefix="mhui-faults-")

    def tell(fault, scope):
        injected.append(fault)
        print(f"{time.monotonic() - started:6.0f} s  fault {len(injected)}, {scope}: {fault}", flush=True)

    outage = partial(Injector.lose_broker_in_rebalance, away=arguments.outage)
    once = [(f"broker away for {arguments.outage:.0f} s in a rebalance", outage)] * bool(arguments.outage)
    kinds = [*FAULTS.items(), ("SIGKILL", Injector.kill)]
    with LocalBroker(BROKER_PROPERTIES) as broker:
        while len(injected) < arguments.faults or totals["accepted"] < arguments.transactions:
            plans = [(scope, chance.sample(kinds, len(kinds))) for scope in arguments.scopes]
            broker_faults, once = [*BROKER_FAULTS.items(), *once], []
            seed = chance.getrandbits(32)
            audits = run_round(broker, folder, plans, broker_faults, seed, arguments.rate, tell)
            for scope, found in zip(arguments.scopes, audits, strict=True):
                print(f"{scope} scope passed: {found}", flush=True)
                totals.update(found._asdict())
    shutil.rmtree(folder)  # after a failure it stays, with the workers' logs
    print(f"\nPassed {len(injected)} faults in {(time.monotonic() - started) / 60:.0f} minutes.")
    for name, count in [*totals.items(), *sorted(Counter(injected).items())]:
        print(f"{count:>12,}  {name}")


if __name__ == "__main__":
    main()
