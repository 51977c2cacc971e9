"""The jobs as a practised PyTorch user would write them: `pytorch_jobs.py JOB JSON_ARGUMENTS`."""

import csv
import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional
from torchvision.transforms import v2

_MEAN, _STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_LAYOUT = torch.channels_last
_WARM_UP = 5  # PyTorch takes several steps to reach its pace.


def steps(repository: str, size: int, count: int, bfloat16: bool = False) -> float:
    """Images per second, at the median step, on a batch that is already in memory."""
    model = timm.create_model(repository.removeprefix("timm/"), num_classes=14, pretrained=False)
    if hasattr(model, "pre_logits"):  # VGG's dense layers, which the paper replaces by pooling.
        model.pre_logits, model.head.fc = torch.nn.Identity(), torch.nn.Linear(512, 14)
    model = model.to(memory_format=_LAYOUT)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=1e-5, fused=True)
    images, times = torch.randn(16, 3, size, size).to(memory_format=_LAYOUT), []
    for _ in range(_WARM_UP + count):
        began = time.perf_counter()
        with torch.autocast("cpu", enabled=bfloat16):
            loss = functional.binary_cross_entropy_with_logits(model(images), torch.zeros(16, 14))
        _descend(optimizer, loss)
        times.append(time.perf_counter() - began)
    return 16 / float(np.median(times[_WARM_UP:]))


def train(index: str, images: str, weights: str, mode: str, size: int) -> dict[str, Any]:
    """ResNet-18 by the paper's recipe, on our split. Gives the best epoch's mean AUCs."""
    torch.manual_seed(0)
    with Path(index).open(newline="") as file:
        rows = list(csv.DictReader(file))
    pixels = torch.stack([_read(Path(images, row["id"]), size) for row in rows])
    labels = torch.tensor([[float(r[k] == "1") for k in r if k.startswith("label:")] for r in rows])
    splits = {
        name: torch.tensor([n for n, row in enumerate(rows) if row["split"] == name])
        for name in ("train", "dev", "test")
    }
    model = timm.create_model("resnet18")
    model.load_state_dict(load_file(weights))
    model.reset_classifier(labels.shape[1])
    model.to(memory_format=_LAYOUT).requires_grad_(mode == "F").fc.requires_grad_(True)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=1e-5, fused=True)
    crop = v2.Compose([v2.RandomResizedCrop(size, (0.8, 1), (1, 1)), v2.RandomHorizontalFlip()])
    best: tuple[float, dict[str, torch.Tensor]] = (-math.inf, {})
    for _ in range(6):
        model.train(mode == "F")
        for batch in splits["train"][torch.randperm(len(splits["train"]))].split(16):
            logits = model(_normalised(torch.stack([crop(image) for image in pixels[batch]])))
            _descend(optimizer, functional.binary_cross_entropy_with_logits(logits, labels[batch]))
        score = _mean_auc(labels[splits["dev"]], _logits(model, pixels[splits["dev"]]))
        if score > best[0]:
            best = score, {name: value.clone() for name, value in model.state_dict().items()}
    model.load_state_dict(best[1])
    test = _mean_auc(labels[splits["test"]], _logits(model, pixels[splits["test"]]))
    return {"dev": best[0], "test": test}


def predict(run: str, size: int, files: str) -> dict[str, Any]:
    """Scores the files listed in `files` with our run's weights."""
    model, paths = _from_run(run), json.loads(Path(files).read_text())
    _logits(model, torch.zeros(8, 1, size, size))
    began = time.perf_counter()
    pixels = (
        torch.stack([_read(p, size) for p in paths[n : n + 64]]) for n in range(0, len(paths), 64)
    )
    scores = torch.cat([_logits(model, batch) for batch in pixels]).sigmoid()
    return {"seconds": time.perf_counter() - began, "scores": scores.tolist()}


@torch.inference_mode()
def rise(run: str, size: int, file: str, masks: int, out: str) -> float:
    """The published estimator, with a 7 × 7 grid. Saves the maps and gives the seconds."""
    model, image = _from_run(run), _normalised(_read(Path(file), size)[None])
    for _ in range(_WARM_UP):
        _logits(model, torch.zeros(8, 1, size, size))
    cell, maps, began = math.ceil(size / 7), torch.zeros(()), time.perf_counter()
    for _ in range(masks // 8):
        grids = functional.pad((torch.rand(8, 1, 7, 7) < 0.5).float(), [1] * 4, "reflect")
        # The mirrored border gives the edges that the published code has.
        scale = 8 * cell / 7
        large = functional.interpolate(grids, scale_factor=scale, mode="bilinear")
        shifts = (torch.randint(cell, (8, 2)) + round(scale)).tolist()
        batch = torch.stack(
            [m[:, y : y + size, x : x + size] for m, (y, x) in zip(large, shifts, strict=True)]
        )
        scores = model((image * batch).to(memory_format=_LAYOUT)).sigmoid()
        maps = maps + scores.T @ batch.flatten(1)
    np.save(out, (maps / (masks * 0.5)).reshape(-1, size, size).numpy())
    return time.perf_counter() - began


def _from_run(run: str) -> torch.nn.Module:
    """Our ResNet-18 in timm, with each batch norm folded into its convolution."""
    saved = load_file(Path(run, "model.safetensors"))
    names = {"kernel": "weight", "gamma": "weight", "beta": "bias", "bias": "bias"}
    names |= {"moving_mean": "running_mean", "moving_variance": "running_var"}
    state = {}
    for name, value in saved.items():
        _, layer, part = name.replace("findings", "fc").split("/")
        axes = (3, 2, 0, 1) if value.ndim == 4 else tuple(range(value.ndim))[::-1]
        state[f"{layer}.{names[part]}"] = value.permute(axes)
    model = timm.create_model("resnet18", num_classes=len(state["fc.bias"])).eval()
    model.load_state_dict(state, strict=False)
    size = json.loads(Path(run, "radpath.json").read_text())["settings"]["image_size"]
    example = torch.zeros(8, 3, size, size).to(memory_format=_LAYOUT)
    return torch.jit.freeze(torch.jit.trace(model.to(memory_format=_LAYOUT), example))


def _read(path: Path, size: int) -> torch.Tensor:
    image = Image.open(path).convert("L").resize((size, size), Image.Resampling.BILINEAR)
    return torch.from_numpy(np.array(image))[None]


def _normalised(pixels: torch.Tensor) -> torch.Tensor:
    return ((pixels / 255 - _MEAN) / _STD).to(memory_format=_LAYOUT)


@torch.inference_mode()
def _logits(model: torch.nn.Module, pixels: torch.Tensor) -> torch.Tensor:
    model.eval()
    return torch.cat([model(_normalised(batch)) for batch in pixels.split(8)])


def _descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def _mean_auc(labels: torch.Tensor, scores: torch.Tensor) -> float:
    aucs = [
        (score[label == 1][:, None] > score[label == 0]).float().mean().item()
        for label, score in zip(labels.T, scores.T, strict=True)
        if 10 <= label.sum() <= len(label) - 10
    ]
    return float(np.mean(aucs))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
