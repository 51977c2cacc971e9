"""The network, its loss and its augmentation."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from cxr.findings import BLANK
from radpath.nets.encoders import attach, build_encoder
from radpath.scoring.predictions import UNKNOWN
from radpath.training.feeds import Augment
from radpath.training.steps import Loss


def build_network(
    arch: str,
    size: int,
    prevalence: Sequence[float] | np.ndarray,
    weights: Path | None = None,
    sync_batch_norm: bool = False,
    pooling: str = "mean",
) -> keras.Model:
    """Maps uint8 [size, size, 1] to "logits", whose sigmoids are the scores of the findings."""
    encoder = build_encoder(arch, (size, size, 1), weights=weights, sync_batch_norm=sync_batch_norm)
    features = keras.Input((None, None, encoder.output_shape[-1]), name="features")
    dense = keras.layers.Dense(
        len(prevalence),
        kernel_initializer=keras.initializers.RandomNormal(stddev=1e-3),
        dtype="float32",
        name="findings",
    )
    if pooling == "mean":
        logits = dense(keras.ops.mean(features, axis=(1, 2)))
    else:
        logits = _log_mean_exp(dense(features))
    head = keras.Model(features, {"logits": logits}, name="head")
    # Starting at each finding's prevalence spares the first epochs from learning only that.
    dense.bias.assign(np.log(prevalence) - np.log1p(-np.asarray(prevalence)))
    return attach(encoder, head)


def _log_mean_exp(logits: keras.KerasTensor) -> keras.KerasTensor:
    """Averages the cells' odds, so that a small finding is not drowned by the healthy cells."""
    odds = keras.ops.exp(keras.ops.clip(logits, -80, 80))  # Within float32's range.
    return keras.ops.log(keras.ops.mean(odds, axis=(1, 2)))


def masked_loss(targets: np.ndarray) -> Loss:
    """Binary cross-entropy under a `target_table`, averaged over all findings, masked or not."""

    def loss(labels: tf.Tensor, outputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        target = tf.reduce_sum(tf.one_hot(labels - BLANK, 4) * targets.astype(np.float32), axis=-1)
        losses = tf.nn.sigmoid_cross_entropy_with_logits(target, outputs["logits"])
        return {"loss": tf.reduce_mean(tf.where(target == UNKNOWN, 0.0, losses), axis=-1)}

    return loss


def crop_and_flip(min_area: float, flip: bool) -> Augment:
    """A random square of `min_area` to all of the image, at the image's size, perhaps mirrored."""

    def augment(image: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        area, down, across, coin = tf.unstack(tf.random.stateless_uniform([4], seed))
        side = tf.sqrt(min_area + (1 - min_area) * area)
        top, left = down * (1 - side), across * (1 - side)
        # Just short of 1, since rounding past the edge would draw a black line there.
        box = tf.minimum([top, left, top + side, left + side], 1 - 1e-6)
        if flip:
            box = tf.where(coin < 0.5, tf.gather(box, [0, 3, 2, 1]), box)
            box = tf.maximum(box, 1e-6)
        crop = tf.image.crop_and_resize(image[None], box[None], [0], image.shape[:2])[0]
        return tf.cast(crop + 0.5, tf.uint8)

    return augment
