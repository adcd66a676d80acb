"""The examples type-check and run. The pretrained weights are compared in `conformance`."""

import ast
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

import typedtensor as tt
from examples import (
    digits,
    gpt2,
    ode_fit,
    per_example_gradients,
    pipeline,
    resnet18,
    text_transformer,
)
from tests.checker import harness
from typedtensor.core.program import program_for

MODULES = [digits, gpt2, ode_fit, per_example_gradients, pipeline, resnet18, text_transformer]
PATHS = [Path(module.__file__) for module in MODULES]
TEXT = "Zwölf Boxkämpfer jagen Viktor quer über den großen Sylter Deich.\n" * 20


@pytest.fixture
def run(monkeypatch, capsys):
    def run_main(module, *arguments):
        monkeypatch.setattr(sys, "argv", [module.__name__, *map(str, arguments)])
        module.main()
        return capsys.readouterr().out

    return run_main


def test_shapes_are_exact_and_a_wrong_size_is_refused(tmp_path):
    wrong = tmp_path / "wrong_digits.py"
    wrong.write_text(Path(digits.__file__).read_text().replace("512", "256"))
    config = harness.configure(tmp_path, enable_error_code="tensor-unknown")
    (report,) = harness.check(config, *PATHS, wrong)
    assert (Path(report.path).name, report.code) == (wrong.name, "tensor-shape")


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_no_way_round_the_checker(path):
    source = path.read_text()
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    assert not names & {"Any", "cast"}
    assert "type: ignore" not in source


def test_digits(capsys):
    digits.main(seed=1)
    assert float(re.fullmatch(r"held-out accuracy: (.*)%\n", capsys.readouterr().out)[1]) >= 97


def test_pipeline(run):
    assert run(pipeline) == "unusual days: [41]\n"


def test_ranks_alone_catch_the_mistakes_of_a_pipeline(tmp_path):
    mistakes = [
        ("by_day, summarise,", "summarise, by_day,", "tensor-shape"),
        ("compose(calibrate, ", "compose(", "tensor-dtype"),
        ("counts.astype(Float32) / 100", "counts / 100", "tensor-dtype"),
        (".any(axis=1)", ".any()", "return-value"),
    ]
    paths = [tmp_path / f"mistake_{number}.py" for number in range(len(mistakes))]
    for path, (right, wrong, _) in zip(paths, mistakes, strict=True):
        path.write_text(Path(pipeline.__file__).read_text().replace(right, wrong))
    reports = harness.check(harness.configure(tmp_path), *paths)
    codes = [{report.code for report in harness.errors_in(reports, path)} for path in paths]
    assert codes == [{code} for _, _, code in mistakes]


def test_ode_fit(run):
    rows = [line.split() for line in run(ode_fit).splitlines()[1:5]]
    assert [float(row[2]) for row in rows] == pytest.approx([1.5, 1, 3, 1], rel=0.05)


def test_per_example_gradients(run):
    assert "20 of these 20" in run(per_example_gradients)


def test_a_resumed_run_continues_bit_for_bit(run, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text(TEXT, encoding="utf-8")
    for folder, steps in (("straight", 30), ("resumed", 11), ("resumed", 30)):
        run(text_transformer, text, "--steps", steps, "--out", tmp_path / folder)
    straight, resumed = (
        tmp_path / name / "checkpoint.safetensors" for name in ("straight", "resumed")
    )
    assert straight.read_bytes() == resumed.read_bytes()
    losses = tt.io.load(resumed, text_transformer.Checkpoint).losses
    assert len(losses) == 30
    assert losses[-1] < losses[0] / 2
    with Image.open(tmp_path / "resumed" / "loss.png") as picture:
        assert picture.format == "PNG"
    with pytest.raises(ValueError, match="another text"):
        text_transformer.resume_or_start(resumed, b"something else", seed=0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_alike_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "text").write_text(TEXT, encoding=encoding, newline=line_end)
    assert text_transformer.read_text(tmp_path / "text", None) == TEXT.encode()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-be"])
def test_an_encoding_without_a_mark_must_be_named(tmp_path, encoding):
    (tmp_path / "text").write_text(TEXT, encoding=encoding)
    with pytest.raises(ValueError, match="--encoding"):
        text_transformer.read_text(tmp_path / "text", None)
    assert text_transformer.read_text(tmp_path / "text", encoding) == TEXT.encode()


@pytest.fixture
def tiny_gpt2(tmp_path):
    width, rng = 8, np.random.default_rng(0)
    shapes = {"wte.weight": (11, width), "wpe.weight": (32, width)}
    matrices = {
        "attn.c_attn": (1, 3),
        "attn.c_proj": (1, 1),
        "mlp.c_fc": (1, 4),
        "mlp.c_proj": (4, 1),
    }
    for name, (n_in, n_out) in matrices.items():
        shapes[f"h.0.{name}.weight"] = n_in * width, n_out * width
        shapes[f"h.0.{name}.bias"] = (n_out * width,)
    for name in ("h.0.ln_1", "h.0.ln_2", "ln_f"):
        shapes[f"{name}.weight"] = shapes[f"{name}.bias"] = (width,)
    weights = {name: rng.normal(size=shape).astype(np.float16) for name, shape in shapes.items()}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    config = {"model_type": "gpt2", "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5}
    config |= {"n_embd": width, "n_head": 2, "n_layer": 1, "n_positions": 32, "vocab_size": 11}
    (tmp_path / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate("abcdefghijk")}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


def test_gpt2_runs_from_a_folder(run, tiny_gpt2):
    words = run(gpt2, "a b c", "--model", tiny_gpt2, "--tokens", 5).split()
    assert (words[:3], len(words)) == (["a", "b", "c"], 8)
    with pytest.raises(SystemExit):
        run(gpt2, "a b c", "--model", tiny_gpt2, "--tokens", 30)


def test_gpt2s_cache_changes_nothing_and_no_token_compiles(tiny_gpt2):
    model, prompt = gpt2.load(str(tiny_gpt2)), [1, 2, 3]
    tokens, compiled = [], []
    for token in gpt2.generate(model, prompt, 12):
        tokens.append(token)
        compiled.append(program_for.cache_info().misses)
    assert compiled[1] == compiled[-1]
    ids = tt.asarray(prompt + tokens)
    x, _ = model(ids, tt.asarray(0), model.empty_caches(15))
    assert model.logits(x).argmax(axis=-1).tolist()[2:-1] == tokens


def test_resnet_reads_a_photograph_upright_in_any_mode(tmp_path):
    ramp = Image.linear_gradient("L").resize((300, 260))
    ramp.convert("RGBA").save(tmp_path / "plain.png")
    orientation = Image.Exif()
    orientation[0x0112] = 6
    ramp.rotate(90, expand=True).save(tmp_path / "turned.png", exif=orientation)
    plain, turned = (resnet18.read_photo(tmp_path / name) for name in ("plain.png", "turned.png"))
    assert plain.shape == (224, 224, 3)
    assert tt.tree.equal(plain, turned)


@pytest.mark.parametrize("option", gpt2.USUAL_OPTIONS)
def test_gpt2_refuses_a_variant_that_it_would_compute_wrongly(tiny_gpt2, option):
    path = tiny_gpt2 / "config.json"
    changed = {option: not gpt2.USUAL_OPTIONS[option]}
    path.write_text(json.dumps(json.loads(path.read_text()) | changed))
    with pytest.raises(ValueError, match=option):
        gpt2.load(str(tiny_gpt2))


@pytest.mark.parametrize("blocks", [1, 3])
def test_resnet_refuses_another_depth(tmp_path, blocks):
    weights = {f"layer3.{block}.conv1.weight": tt.zeros(()) for block in range(blocks)}
    tt.io.save(tmp_path / "model.safetensors", weights)
    with pytest.raises(ValueError, match="is not ResNet-18"):
        resnet18.load(str(tmp_path))
