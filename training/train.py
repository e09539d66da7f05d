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

import torch
from encoder import encode, exported, trained
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, Truncation

from examples import Example, read_examples, set_aside
from toolsift.catalog import Tool
from toolsift.search.models.files import ENGLISH, ModelFiles, find_model
from toolsift.search.models.tuning import TUNING, tuning_between
from toolsift.text import lexicon
from toolsift.text.language import gloss, is_foreign
from toolsift.text.words import spaced

PUBLISHED = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
NO_TOOL = lexicon.lines("needs no tool")[0]
STEPS = 150
TOOLS_IN_BATCH = 40
SIBLINGS = 14
MAX_TOKENS = 40
LEARNING_RATE = 1e-4
WARM_UP = 6
SHARPNESS = 20
KEPT = 0.6
"""Of the change. All of it suits requests like ours better, and those in other styles worse."""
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


def loss_of(likeness: torch.Tensor, needed: torch.Tensor) -> torch.Tensor:
    """Each request picks among the tools, and each tool among the requests."""
    scores = SHARPNESS * likeness

    def picking(axis: int) -> torch.Tensor:
        rivals = scores.masked_fill(needed, -torch.inf).logsumexp(axis, keepdim=True)
        return torch.nn.functional.softplus(rivals - scores)[needed].mean()

    return picking(1) + picking(0) / 3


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

    def vectors(texts: Sequence[str]) -> torch.Tensor:
        return encode(weights, [list(compiled.encode(text).ids) for text in texts])

    def passage(tool: Tool) -> str:
        server = tool.server.partition("--")[0] if chance.random() < NAMES_ITS_SERVER else ""
        return f"{spaced(f'{server} {tool.local_name}')}: {tool.description}"

    for step, (names, asked) in enumerate(islice(batches(tools, examples, chance), steps), 1):
        requests = [gloss(e.request) if is_foreign(e.request) else e.request for e in asked]
        passages = [passage(tools[name]) for name in names]
        needed = [[*(name in e.tools for name in names), not e.tools] for e in asked]
        loss = loss_of(vectors(requests) @ vectors([*passages, NO_TOOL]).T, torch.tensor(needed))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(tuned.values(), 1.0)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, step / WARM_UP)
        optimizer.step()
        optimizer.zero_grad()
        # A running average in place of a falling rate: the run can end at any step.
        for name, tensor in tuned.items():
            average[name].lerp_(tensor.detach(), 4 / (step + 3))
        print(f"step {step}: loss {loss.item():.3f}, {time.process_time():.0f} s", flush=True)
        if checkpoints and step % 10 == 0:
            save_file(average, checkpoints / f"{step}.safetensors")
    return {name: published[name].lerp(tensor, KEPT) for name, tensor in average.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with mcpzero and the measured sets")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--checkpoints", type=Path, help="a folder for every tenth step's weights")
    options = parser.parse_args()
    torch.set_num_threads(1)
    base = find_model(ENGLISH, lambda: None, lambda: None)
    weights = train(base, options.data, options.steps, options.checkpoints)
    published = base.weights.read_bytes()
    TUNING.write_bytes(tuning_between(published, exported(published, weights)))


if __name__ == "__main__":
    main()
