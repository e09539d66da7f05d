"""Fits the sentence classifier of `lint` and `check`, and writes its weights into the package.

    scripts/run --bench python training/classifier.py

Run it after any change to the sentences, to their features or to the default encoder. The
sentences in training/sentences are model-written and model-labelled. A line `# LABEL...` labels
the lines under it, and braces mark the thing that a prerequisite asks for. It prints how well each
label is told on sentences that were held out.
"""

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
QUESTIONS = (
    ("does", "output", "use", "avoid", "limit", "parameter", "empty"),
    ("none", "reads", "writes", "destroys", "harmless"),
    ("none", "permanent", "reversible"),
)
"""What is asked of a description's sentence. The first label of each is the default."""
FOLDS = 5
PRECISIONS = (0.94, 0.975)
"""On held-out sentences, of a label that is likely and of one that is sure."""
LEAST_CUTOFFS = (0.4, 0.5)
WRONGLY_UNRELATED = 0.15
"""The share of names.txt that may seem unrelated. Few real texts avoid their names as these do."""
PENALTIES = {"description": 0.8, "demand": 2.0, "thing": 0.8}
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


def fit(words, vectors, y, count, penalty):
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
        slope[1:] += penalty * w[1:]
        value = -weight @ (logs * wanted).sum(axis=1) + penalty * (w[1:] ** 2).sum() / 2
        return value, slope.ravel()

    start = np.zeros((split + vectors.shape[1]) * count)
    found = optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60, "maxcor": 5}
    )
    return np.split(found.x.reshape(-1, count), [split])


def cutoff(chances, right, precision, least):
    """The lowest chance above which this share of the rows is right."""
    order = np.argsort(-chances)
    share = np.cumsum(right[order]) / np.arange(1, len(order) + 1)
    return max(least, chances[order][share >= precision].min(initial=0.95))


def held_out(words, vectors, y, count, penalty, folds):
    chances = np.zeros((len(y), count))
    for out in (folds == fold for fold in set(folds)):
        by_word, by_vector = fit(words[~out], vectors[~out], y[~out], count, penalty)
        chances[out] = special.softmax(words[out] @ by_word + vectors[out] @ by_vector, axis=1)
    return chances


def head(name, questions, features, answers, vectors=None, origins=()):
    """Rows with one origin are held out together. With no origins, no cutoff is fitted."""
    counts = Counter(feature for row in features for feature in set(row))
    names = ["^", *sorted(f for f, count in counts.items() if count > 1 and f != "^")]
    column = {feature: position for position, feature in enumerate(names)}
    cells = [(r, column[f]) for r, row in enumerate(features) for f in set(row) if f in column]
    words = sparse.csr_array((np.ones(len(cells)), tuple(zip(*cells, strict=True))))
    folds = np.array([crc32(line.encode()) % FOLDS for line in origins])
    inputs = {"alone": np.zeros((len(answers), 0))}
    if vectors is not None:
        inputs["words"] = VECTOR_SCALE * vectors.astype(float)
    arrays = {
        "labels": np.concatenate(questions),
        "groups": np.repeat(range(len(questions)), list(map(len, questions))),
        "features": np.frombuffer("\n".join(names).encode(), np.uint8),
    }
    for kind, x in inputs.items():
        weights, cutoffs = [], []
        for labels in questions:
            y = np.array([max(labels.index(a) if a in labels else 0 for a in g) for g in answers])
            weights.append(fit(words, x, y, len(labels), PENALTIES[name]))
            for n, chances in enumerate(
                held_out(words, x, y, len(labels), PENALTIES[name], folds).T
            ):
                levels = zip(PRECISIONS, LEAST_CUTOFFS, strict=True)
                cutoffs.append([cutoff(chances, y == n, *level) for level in levels])
                if origins and labels[n] != "none":
                    show(
                        f"{labels[n]}, {'with the encoder' if x.size else 'words alone'}",
                        chances,
                        y == n,
                        cutoffs[-1],
                    )
        by_word, by_vector = map(np.hstack, zip(*weights, strict=True))
        arrays[kind] = by_word.astype(np.float16)
        arrays["vector"] = (VECTOR_SCALE * by_vector).astype(np.float16)
        arrays[f"{kind}.cutoffs"] = np.array(cutoffs).T
    return {f"{name}.{key}": array for key, array in arrays.items()}


def show(title, chances, right, cutoffs):
    rates = (
        f"from {least:.2f} finds {(chances[right] >= least).mean():.0%} "
        f"with {(chances[~right] >= least).mean():.1%} false alarms"
        for least in cutoffs
    )
    print(f"{title}: {'; '.join(rates)}", flush=True)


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
            yield features, ["thing" if inside else "none"]


def main():
    described, stated = labelled("descriptions.txt"), labelled("prerequisites.txt")
    origins, copies = zip(*with_swaps(stated, 1), strict=True)
    plain = [THING.sub(r"\1", line).rstrip(".! ") for line in copies]
    names, purposes = zip(*(line.split(": ", 1) for line in labelled("names.txt")), strict=True)
    encoder = default_encoder()
    with closing(open_store()) as store:
        of_described, of_plain, of_names, of_purposes = (
            Vectors(encoder, store).matrix([((1.0, text),) for text in texts])
            for texts in (described, plain, [n.replace("_", " ") for n in names], purposes)
        )
    cosines = of_names @ of_purposes.T
    unrelated = np.quantile(cosines.diagonal(), WRONGLY_UNRELATED)
    print(f"unrelated: under {unrelated:.2f} finds {(cosines < unrelated).mean():.0%}")
    arrays = {"encoder": np.array(encoder.name), "unrelated": unrelated}

    features = [sentence_features(t, vocabulary(language_of(t, t) or "en")) for t in described]
    answers = list(described.values())
    arrays |= head("description", QUESTIONS, features, answers, of_described, list(described))
    features, answers = list(map(demand_features, plain)), [stated[line] for line in origins]
    arrays |= head("demand", [("none", "demand", "quoted")], features, answers, of_plain, origins)
    demands = [line for line, given in stated.items() if given == ["demand"]]
    arrays |= head("thing", [("none", "thing")], *zip(*tagged(demands), strict=True))
    np.savez_compressed(WEIGHTS, **arrays)
    print(f"Fitted {len(described) + len(stated):,} sentences on {encoder.name}")


if __name__ == "__main__":
    main()
