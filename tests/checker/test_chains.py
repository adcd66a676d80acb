"""On random chains of ops, mypy's shapes and dtypes are the run's, and so are its verdicts."""

import os
from collections import defaultdict

import pytest

from tests.checker import chains, harness
from tests.ops.table import TABLE

SEED = int(os.environ.get("CHAIN_SEED", "0"))


@pytest.fixture(scope="module")
def judged(config):
    """For literal dims and for named ones: each chain, with what mypy said of each step."""
    made = [
        chains.random_chain(f"{SEED} {length}", row, length, spoils)
        for row in TABLE
        for length, spoils in ((4, False), (1, True), (2, True))
    ]
    made = [chain for chain in made if chain.steps]
    sizes = sorted({size for chain in made for size in chain.sizes})
    lines = chains.HEADER.splitlines() + [f'N{n} = TypeVar("N{n}", bound=int)' for n in sizes]
    places = defaultdict(list)
    for number, chain in enumerate(made):
        for kind, named in (("literal", []), ("named", chain.sizes)):
            lines += chain.source(f"{kind}_{number}", named)
            places[kind].append((chain, len(lines) - len(chain.steps) + 1))
    path = config.parent / "generated_chains.py"
    path.write_text("\n".join(lines))
    said = defaultdict(list)
    for report in harness.check(config, path):
        if report.path == path.name and report.code != "tensor-axis-order":
            said[report.line].append(report)

    def steps(kind):
        for chain, first_line in places[kind]:
            for line, step in enumerate(chain.steps, start=first_line):
                errors = [report.message for report in said[line] if report.severity == "error"]
                revealed = said[line][-1].message.removeprefix("Revealed type is ").strip('"')
                where = f"{lines[first_line - 2]}\n{lines[line - 1]}"
                tensors = [] if errors else chains.revealed_tensors(revealed, sizes)
                if revealed.endswith(", ...]") and isinstance(step.outcome, list):
                    tensors *= len(step.outcome)
                yield step, errors, tensors, where
                if errors:
                    break

    return {kind: list(steps(kind)) for kind in places}


def agrees(step, revealed):
    if step.is_sized:
        return revealed == step.outcome
    [(static, static_dtype)], [(shape, dtype)] = revealed, step.outcome
    pairs = zip(static, shape, strict=True)
    return static_dtype is dtype and all(size in (None, actual) for size, actual in pairs)


def test_literal_dims_get_the_verdict_and_the_words_of_the_run(judged):
    wrong = []
    for step, errors, revealed, where in judged["literal"]:
        is_refused = isinstance(step.outcome, Exception)
        if errors != [str(step.outcome)] * is_refused or not (errors or agrees(step, revealed)):
            wrong.append(f"{where}\n  run: {step.outcome}\n  mypy: {errors or revealed}")
    assert not wrong, "\n".join(wrong)
    refusals = sum(bool(errors) for _, errors, _, _ in judged["literal"])
    assert 0.05 < refusals / len(judged["literal"]) < 0.5


def test_named_dims_stand_for_the_sizes_of_the_run(judged):
    """mypy may refuse more here, and cannot know that a named size is too small."""
    accepted = [
        (step, revealed, where)
        for step, errors, revealed, where in judged["named"]
        if not errors and not isinstance(step.outcome, Exception)
    ]
    wrong = [
        f"{where}\n  run: {step.outcome}\n  mypy: {revealed}"
        for step, revealed, where in accepted
        if not agrees(step, revealed)
    ]
    assert not wrong, "\n".join(wrong)
    assert len(accepted) > 0.5 * len(judged["named"])
