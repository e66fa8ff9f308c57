"""Compare the product's answers with the reference's."""

import shlex
from collections import Counter

STATUSES = ("passed", "refused", "inconclusive", "unread")
MOST_WEIGHT_ERROR = 0.02


def weight_error(reference, product):
    if reference["status"] == "builds" and product.get("bytes"):
        return abs(product["bytes"] / reference["bytes"] - 1)
    return 0.0


def difference(reference, product):
    """What to look into, or None. The product goes further than the reference, so some are no faults."""
    pair = reference["status"], product["status"]
    if pair == ("builds", "refused"):
        return "refused after the build" if "model" in product["passed"] else "refused, but builds"
    if pair == ("fails", "passed"):
        return "missed"
    if product["status"] in ("inconclusive", "unread"):
        return product["status"]
    if reference["status"] == "unknown":
        return "no reference"
    if weight_error(reference, product) > MOST_WEIGHT_ERROR:
        return "other weights"
    if product["status"] == "passed" and product["rules"]:
        return "refused by a rule alone"
    return None


def show_difference(launch, reference, product):
    if not (kind := difference(reference, product)):
        return
    print(f"{kind}: {launch.name} on {launch.device}: {shlex.join(launch.flags)}")
    for name, answer in (("reference", reference), ("product", product)):
        said = (answer.get(key) for key in ("status", "bytes", "rules", "note", "message", "where"))
        print(f"    {name}:", *(" ".join(str(one).split())[:300] for one in said if one), flush=True)


def show_table(pairs):
    counts = Counter((reference["status"], product["status"]) for reference, product in pairs)
    print(f"\n{'reference':12}", *(f"{status:>13}" for status in STATUSES))
    for row in ("builds", "fails", "unknown"):
        print(f"{row:12}", *(f"{counts[row, status]:13}" for status in STATUSES))
    kinds = Counter(difference(*pair) or "agreed" for pair in pairs)
    print(", ".join(f"{kind}: {count}" for kind, count in kinds.most_common()))
    return kinds
