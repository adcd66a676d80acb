"""The GPT-2 example against the `transformers` library, on the weights of distilgpt2."""

import numpy as np
import pytest
import torch
import transformers

import typedtensor as tt
from examples import gpt2

SOURCE = "distilbert/distilgpt2"
PROMPT = "A shape error is best found before the run, because"


@pytest.fixture(scope="module")
def ours():
    return gpt2.load(SOURCE)


@pytest.fixture(scope="module")
def theirs():
    return transformers.AutoModelForCausalLM.from_pretrained(SOURCE).eval()


@pytest.fixture(scope="module")
def ids():
    return transformers.AutoTokenizer.from_pretrained(SOURCE).encode(PROMPT)


@pytest.mark.parametrize("chunk", [1, 4, 100], ids="{} at a time".format)
def test_logits(ours, theirs, ids, chunk):
    @tt.jit
    def read(model, ids, start, caches):
        x, caches = model(ids, start, caches)
        return model.logits(x), caches

    caches, found = ours.empty_caches(len(ids) + 3), []
    for start in range(0, len(ids), chunk):
        logits, caches = read(
            ours, tt.asarray(ids[start : start + chunk]), tt.asarray(start), caches
        )
        found.append(logits.numpy())
    with torch.no_grad():
        expected = theirs(torch.tensor([ids])).logits[0].numpy()
    np.testing.assert_allclose(np.concatenate(found), expected, rtol=0, atol=1e-3)


def test_greedy_text(ours, theirs, ids):
    expected = theirs.generate(torch.tensor([ids]), max_new_tokens=25, do_sample=False)
    assert ids + list(gpt2.generate(ours, ids, 25)) == expected[0].tolist()
