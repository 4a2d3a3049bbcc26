"""How often the default selection is right on plants whose true inputs are known.

python benchmarks/plants.py PLANTS [--seed N] [--each]

PLANTS has a folder for each plant, with train.csv, test.csv and task.json. That names the
`targets`, the `true` inputs, the `unrelated` ones, the law's own test error (`floor`), and the
`traits` that the plant was drawn with. A plant without true inputs has no law.
"""

import argparse
import json
import logging
import time
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

import fewer

RATES = [
    "exactly right",
    "misses a true input",
    "keeps an unrelated input",
    "no sign of use, of a true input",
    "needed, of a false input",
]


def measure(folder: Path, seed: int) -> dict:
    facts = json.loads((folder / "task.json").read_text())
    targets, recording, true = facts["targets"], facts["recording"], set(facts["true"])
    train, test = (
        (table.drop(columns=[*targets, recording]), table[targets], table[recording])
        for table in (pd.read_csv(folder / name) for name in ("train.csv", "test.csv"))
    )
    start = time.process_time()
    selector = fewer.Selector(random_state=seed, n_jobs=1).fit(*train)
    seconds, kept = time.process_time() - start, set(selector.selection_.kept)
    selector.evaluate(*test)
    errors = pd.Series(selector.selection_.test_target_errors)

    def called(verdict: str) -> set[str]:
        return {n for n, entry in selector.selection_.verdicts.items() if entry.verdict == verdict}

    return {
        "plant": folder.name,
        "traits": facts["traits"],
        "has a law": bool(true),
        "keeps any": bool(kept),
        "exactly right": kept == true,
        "misses a true input": bool(true - kept),
        "keeps an unrelated input": bool(kept & set(facts["unrelated"])),
        "no sign of use, of a true input": bool(true & called("no sign of use")),
        "needed, of a false input": bool(called("needed") - true),
        "true": len(true),
        "true and needed": len(true & called("needed")),
        "unrelated": len(facts["unrelated"]),
        "unrelated and no sign": len(set(facts["unrelated"]) & called("no sign of use")),
        "error": errors.div(train[1].std()).mean() / facts["floor"],
        "cpu": seconds,
    }


def report(plants: pd.DataFrame) -> None:
    lawful, lawless = plants[plants["has a law"]], plants[~plants["has a law"]]
    total = lawful.sum(numeric_only=True)
    print(f"Of {len(lawful)} plants with a law:")
    for rate in RATES:
        print(f"  {rate}: {total[rate]:.0f} ({total[rate] / len(lawful):.0%})")
    print(f"  error over the law's own: {geometric_mean(lawful.error):.2f}")
    # Verdicts that are always "undecided" would never be wrong, so count the firm ones too.
    print(f"  true inputs called needed: {total['true and needed'] / total['true']:.0%}")
    cleared = total["unrelated and no sign"] / total["unrelated"]
    print(f"  unrelated inputs called no sign of use: {cleared:.0%}")
    print(f"Of {len(lawless)} without a law, fooled: {lawless['keeps any'].sum()}")
    print(f"CPU seconds for each: {plants.cpu.mean():.2f}\n")
    by_trait = lawful.explode("traits").groupby("traits")["exactly right"].agg(["size", "mean"])
    print(by_trait.set_axis(["plants", "exactly right"], axis=1).round(2).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", action="store_true", help="also print a row for each plant")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    fewer.Selector().fit(*fewer.simulate(4, 100))  # so that no plant pays for loading the kernels
    folders = sorted(path.parent for path in options.plants.glob("*/task.json"))
    plants = pd.DataFrame([measure(folder, options.seed) for folder in folders])
    if options.each:
        print(plants.set_index("plant")[[*RATES, "error"]].round(2).to_string(), end="\n\n")
    report(plants)


if __name__ == "__main__":
    main()
