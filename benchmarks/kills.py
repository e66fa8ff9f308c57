"""Kill a launcher, engine, guardian, container or connection at a random moment, and look for what is left.

    python benchmarks/kills.py [--kills 100] [--seed 0] [--only NUMBER]

The engines are the tests' stand-ins. Podman and OpenSSH are real, and Podman needs root.
The seed fixes each kill's place, work, victim and share of the run's time. The exact instant varies.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from kills_parts.rig import rig
from kills_parts.trial import draw, faults_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, help="repeat the kill with this number")
    asked = parser.parse_args()
    chance = random.Random(asked.seed)
    kills = {number: draw(chance) for number in range(asked.kills)}
    kills = {number: kill for number, kill in kills.items() if asked.only in (None, number)}
    faulty = 0
    with rig() as machines:
        for number, kill in kills.items():
            ending, faults = faults_of(kill, machines)
            print(f"{number:3} {kill}: {ending}", *faults, sep="\n      FAULT: ", flush=True)
            faulty += bool(faults)
    victims = ", ".join(
        f"{n} {victim}" for victim, n in Counter(one.victim for one in kills.values()).items()
    )
    print(f"{len(kills)} kills ({victims}): {faulty} with a fault")
    sys.exit(faulty > 0)


if __name__ == "__main__":
    main()
