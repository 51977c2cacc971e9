load("//tools:python.bzl", "py_binary", "py_library")

package(default_visibility = ["//visibility:public"])

_TRAINING = [
    "augmentation.py",
    "classifier.py",
    "metrics.py",
    "model.py",
    "recipes.py",
    "report.py",
    "training.py",
    "uncertainty.py",
]

# Flags, labels, images and the demo set.
py_library(
    name = "preparing",
    srcs = glob(["*.py"], exclude = _TRAINING) + ["commands/__init__.py", "commands/prepare.py"],
    deps = ["//common:data", "//common:nets"],
)

py_library(
    name = "training",
    srcs = _TRAINING + ["commands/evaluate.py", "commands/train.py"],
    deps = [":preparing", "//common:reports", "//common:training"],
)

py_library(
    name = "serving",
    srcs = ["commands/export.py", "commands/predict.py"],
    deps = [":training", "//common:serving"],
)

py_library(
    name = "studies",
    srcs = glob(["study/*.py"]) + ["commands/ensemble.py", "commands/search.py"],
    deps = [":training"],
)

py_library(
    name = "explaining",
    srcs = glob(["saliency/*.py"]) + ["commands/explain.py"],
    deps = [":training"],
)

py_library(
    name = "everything",
    deps = [":explaining", ":serving", ":studies"],
)

[
    py_binary(
        name = name,
        command = "-m cxr " + name,
        deps = [library],
    )
    for name, library in {
        "prepare": ":preparing",
        "train": ":training",
        "evaluate": ":training",
        "predict": ":serving",
        "search": ":studies",
        "ensemble": ":studies",
        "explain": ":explaining",
        "export": ":serving",
    }.items()
]
