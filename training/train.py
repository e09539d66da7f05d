"""Tunes the default encoder, and writes what changed into the package.

python training/train.py DATA [--steps N] [--checkpoints FOLDER]
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from encoder import LAYERS, Weights, encode, exported, trained
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, Truncation

from examples import DATA, Example, read_examples, set_aside
from toolsift.catalog import Tool
from toolsift.search.models.files import ENGLISH, ModelFiles, find_model
from toolsift.search.models.tuning import TUNING, tuning_between
from toolsift.search.request import read_request
from toolsift.text import lexicon
from toolsift.text.language import gloss, is_foreign
from toolsift.text.words import spaced

PUBLISHED = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
NO_TOOL = lexicon.lines("needs no tool")[0]
COURTESIES = (DATA / "courtesies.txt").read_text().splitlines()
COURTEOUS = 0.1
STEPS = 600
TOOLS_IN_BATCH = 48
SIBLINGS = 12
MAX_TOKENS = 48
LEARNING_RATE = 1e-4
WARM_UP = 6
SHARPNESS = 20
LEARNED, REVISED = 0.2, 0.3
"""A request with a smaller loss teaches little, so it comes again only this often."""
KEPT = np.linspace(1, 0.4, LAYERS).tolist()
"""Of each layer's change. The top layers fit our requests' style, at the cost of other styles."""
NAMES_ITS_SERVER = 0.6
"""Users call their servers anything, so the model must do without the name too."""


def batches(
    tools: Mapping[str, Tool], examples: Sequence[Example], chance: random.Random
) -> Iterator[tuple[list[str], list[Example]]]:
    """Tools come server by server, so that a request's hardest rivals are its tool's siblings."""
    while True:
        asking: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            asking[chance.choice(example.tools or ("",))].append(example)
        no_tool = asking.pop("")
        servers: dict[str, list[str]] = defaultdict(list)
        for name in asking:
            servers[tools[name].server].append(name)
        groups = []
        for names in map(sorted, servers.values()):
            count = -(-len(names) // SIBLINGS)
            chance.shuffle(names)
            groups += [names[start::count] for start in range(count)]
        chance.shuffle(groups)
        order = [name for group in groups for name in group]
        for start in range(0, len(order) - TOOLS_IN_BATCH + 1, TOOLS_IN_BATCH):
            names = order[start : start + TOOLS_IN_BATCH]
            yield names, [e for name in names for e in asking[name]] + chance.sample(no_tool, 8)


def losses_of(likeness: torch.Tensor, needed: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss, and each request's own. Requests pick among tools, and tools among requests."""
    scores = SHARPNESS * likeness

    def picking(axis: int) -> torch.Tensor:
        rivals = scores.masked_fill(needed, -torch.inf).logsumexp(axis, keepdim=True)
        return torch.nn.functional.softplus(rivals - scores) * needed

    by_requests = picking(1)
    return (by_requests.sum() + picking(0).sum() / 3) / needed.sum(), by_requests.detach().amax(1)


def train(
    base: ModelFiles, data: Path, steps: int, checkpoints: Path | None
) -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download  # After toolsift has switched its telemetry off.

    tools, examples = read_examples(data)
    examples = [e for e in examples if not any(set_aside(tools[n].server) for n in e.tools)]
    print(f"{len(examples)} requests", flush=True)
    tokenizer = Tokenizer.from_file(str(base.folder / "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
    compiled = tokenizer.compile()
    weights = load_file(hf_hub_download(PUBLISHED[0], "model.safetensors", revision=PUBLISHED[1]))
    tuned = {name: weights[name].requires_grad_() for name in weights if trained(name)}
    published = {name: tensor.detach().clone() for name, tensor in tuned.items()}
    average = {name: tensor.clone() for name, tensor in published.items()}
    optimizer = torch.optim.Adam(tuned.values(), LEARNING_RATE, betas=(0.8, 0.98), fused=True)
    chance = random.Random(0)
    learned: set[Example] = set()

    def vectors(texts: Sequence[str]) -> torch.Tensor:
        return encode(weights, [list(compiled.encode(text).ids) for text in texts])

    def request(example: Example) -> str:
        """As a search embeds it."""
        text = example.request
        if is_foreign(text):
            return gloss(text)
        if chance.random() < COURTEOUS:
            text = chance.choice(COURTESIES).format(text)
        return read_request(text, split=False).parts[0].text

    def passage(tool: Tool) -> str:
        server = tool.server.partition("--")[0] if chance.random() < NAMES_ITS_SERVER else ""
        return f"{spaced(f'{server} {tool.local_name}')}: {tool.description}"

    for step, (names, asked) in enumerate(islice(batches(tools, examples, chance), steps), 1):
        asked = [e for e in asked if e not in learned or chance.random() < REVISED]
        requests = vectors([request(e) for e in asked])
        passages = vectors([*(passage(tools[name]) for name in names), NO_TOOL])
        needed = [[*(name in e.tools for name in names), not e.tools] for e in asked]
        loss, own = losses_of(requests @ passages.T, torch.tensor(needed))
        learned.difference_update(asked)
        learned.update(e for e, each in zip(asked, own, strict=True) if each < LEARNED)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tuned.values(), 1.0)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, step / WARM_UP)
        optimizer.step()
        optimizer.zero_grad()
        # A running average in place of a falling rate: the run can end at any step.
        for name, tensor in tuned.items():
            average[name].lerp_(tensor.detach(), 4 / (step + 3))
        print(f"step {step}: loss {loss.item():.3f}, {time.process_time():.0f} s", flush=True)
        if checkpoints and step % 50 == 0:
            save_file(average, checkpoints / f"{step}.safetensors")
    return moved(published, average)


def moved(published: Weights, tuned: Weights) -> dict[str, torch.Tensor]:
    return {n: published[n].lerp(tensor, KEPT[int(n.split(".")[2])]) for n, tensor in tuned.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with mcpzero and the measured sets")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--checkpoints", type=Path, help="a folder for every 50th step's weights")
    options = parser.parse_args()
    torch.set_num_threads(1)
    base = find_model(ENGLISH, lambda: None, lambda: None)
    weights = train(base, options.data, options.steps, options.checkpoints)
    published = base.weights.read_bytes()
    TUNING.write_bytes(tuning_between(published, exported(published, weights)))


if __name__ == "__main__":
    main()
