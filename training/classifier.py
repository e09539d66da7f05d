"""Fits the sentence classifier of `lint` and `check`, and writes its weights into the package.

    scripts/run --bench python training/classifier.py [--folds 5]

Run it after any change to the sentences, to their features or to the default encoder. The
sentences in training/sentences are model-written and model-labelled. A line `# LABEL...` labels
the lines under it, and braces mark the thing that a prerequisite asks for.
"""

import argparse
import re
from collections import Counter
from contextlib import closing
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy import optimize, sparse, special

from toolsift.authoring.check.extraction.sentences import demand_features, thing_features
from toolsift.authoring.classifier import WEIGHTS, WORD, default_encoder
from toolsift.authoring.lint.reading.facts import sentence_features
from toolsift.authoring.lint.reading.vocabulary import vocabulary
from toolsift.search.vectors import Vectors
from toolsift.store import open_store
from toolsift.text.language import language_of

SENTENCES = Path(__file__).with_name("sentences")
HEADS = {
    "role": ("does", "output", "use", "avoid", "limit", "parameter", "empty"),
    "effect": ("none", "reads", "writes", "destroys", "harmless"),
    "undo": ("none", "permanent", "reversible"),
}
PENALTY = 0.8
VECTOR_SCALE = 4.0
"""A unit vector's parts are small, so unscaled they would bear most of the penalty."""
THING = re.compile(r"\{([^{}]+)\}")


def labelled(file):
    found = {}
    for line in (SENTENCES / file).read_text("utf-8").splitlines():
        if line.startswith("# "):
            labels = line.split()[1:]
        elif line:
            found[line] = labels
    return found


def fit(words, vectors, y, count):
    """Multinomial logistic regression. The first word is in every row, and is not penalised."""
    wanted, sizes = np.eye(count)[y], np.bincount(y, minlength=count)
    # Half way to equal classes: the rare ones count, and the common ones still set the odds.
    weight = (sizes.max() / sizes)[y] ** 0.5
    split = words.shape[1]

    def loss(flat):
        w = flat.reshape(-1, count)
        logs = special.log_softmax(words @ w[:split] + vectors @ w[split:], axis=1)
        error = (np.exp(logs) - wanted) * weight[:, None]
        slope = np.vstack([words.T @ error, vectors.T @ error])
        slope[1:] += PENALTY * w[1:]
        value = -weight @ (logs * wanted).sum(axis=1) + PENALTY * (w[1:] ** 2).sum() / 2
        return value, slope.ravel()

    start = np.zeros((split + vectors.shape[1]) * count)
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return np.split(found.x.reshape(-1, count), [split])


def head(name, labels, features, answers, vectors=None, folds=()):
    """`folds` gives each row's fold, for cross-validation."""
    counts = Counter(feature for row in features for feature in set(row))
    names = ["^", *sorted(f for f, count in counts.items() if count > 1 and f != "^")]
    column = {feature: position for position, feature in enumerate(names)}
    cells = [(r, column[f]) for r, row in enumerate(features) for f in set(row) if f in column]
    words = sparse.csr_array((np.ones(len(cells)), tuple(zip(*cells, strict=True))))
    y = np.array([labels.index(answer) for answer in answers])
    inputs = {"alone": np.zeros((len(y), 0))}
    if vectors is not None:
        inputs["words"] = VECTOR_SCALE * vectors.astype(float)
    arrays = {"labels": np.array(labels)}
    arrays["features"] = np.frombuffer("\n".join(names).encode(), np.uint8)
    for kind, x in inputs.items():
        by_word, by_vector = fit(words, x, y, len(labels))
        arrays[kind] = by_word.astype(np.float16)
        arrays["vector"] = (VECTOR_SCALE * by_vector).astype(np.float16)
        right = 0
        for out in (np.array(folds) == fold for fold in set(folds)):
            by_word, by_vector = fit(words[~out], x[~out], y[~out], len(labels))
            right += ((words[out] @ by_word + x[out] @ by_vector).argmax(1) == y[out]).sum()
        if folds:
            reading = "words alone" if kind == "alone" else "with the encoder"
            print(f"{name}, {reading}: {right / len(y):.1%} right when held out", flush=True)
    return {f"{name}.{key}": array for key, array in arrays.items()}


def with_swaps(lines, times):
    """Each line, and copies that are about other things, so that the wording is what is learned."""
    things = [thing for line in lines for thing in THING.findall(line)]
    for line in lines:
        yield line, line
        for copy in range(times if THING.search(line) else 0):
            # Seeded by its own text, so that most copies and their vectors outlast an edit.
            other = min(things, key=lambda thing: crc32(f"{thing}{copy}{line}".encode()))
            yield line, THING.sub(f"{{{other}}}", line, count=1)


def tagged(demands):
    """Each word's features and label."""
    for _, line in with_swaps(demands, 4):
        spans = [
            (m.start() - 2 * n, m.end() - 2 * n - 2) for n, m in enumerate(THING.finditer(line))
        ]
        words = list(WORD.finditer(THING.sub(r"\1", line)))
        for word, features in zip(words, thing_features([w[0] for w in words]), strict=True):
            inside = any(start <= word.start() < end for start, end in spans)
            yield features, "thing" if inside else "other"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=0, help="also print cross-validated accuracy")
    count = parser.parse_args().folds

    def folds(lines):
        return [crc32(line.encode()) % count for line in lines] if count else []

    described, stated = labelled("descriptions.txt"), labelled("prerequisites.txt")
    origins, copies = zip(*with_swaps(stated, 1), strict=True)
    plain = [THING.sub(r"\1", line).rstrip(".! ") for line in copies]
    encoder = default_encoder()
    with closing(open_store()) as store:
        vectors = Vectors(encoder, store).matrix([((1.0, text),) for text in [*described, *plain]])
    arrays = {"encoder": np.array(encoder.name)}

    features = [sentence_features(t, vocabulary(language_of(t, t) or "en")) for t in described]
    for name, labels in HEADS.items():
        answers = [next((a for a in given if a in labels), "none") for given in described.values()]
        arrays |= head(name, labels, features, answers, vectors[: len(described)], folds(described))
    features, answers = list(map(demand_features, plain)), [stated[line][0] for line in origins]
    arrays |= head(
        "demand", ("none", "demand"), features, answers, vectors[-len(plain) :], folds(origins)
    )
    demands = [line for line, given in stated.items() if given == ["demand"]]
    arrays |= head("thing", ("other", "thing"), *zip(*tagged(demands), strict=True))
    np.savez_compressed(WEIGHTS, **arrays)
    print(f"Fitted {len(described) + len(stated):,} sentences on {encoder.name}")


if __name__ == "__main__":
    main()
