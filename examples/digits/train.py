"""Trains the example model, a small convolutional network that reads handwritten digits.

    pip install tensorflow-cpu scikit-learn
    python examples/digits/train.py

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the
UCI Machine Learning Repository, as scikit-learn ships it: 1,797 images of 8x8 pixels.
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
FULL_INK = 16
HELD_OUT = 360


def network() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((8, 8)),
            keras.layers.Rescaling(1 / FULL_INK),
            keras.layers.Reshape((8, 8, 1)),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.Conv2D(32, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )


def with_shifted_copies(images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Adds each image moved one pixel left and right: people do not centre what they draw."""
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1)])
    return np.concatenate([padded[:, :, x : x + 8] for x in range(3)]), np.tile(labels, 3)


def export(model: keras.Model, folder: Path) -> None:
    def serve(image: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = model(image)
        return {"digit": tf.argmax(scores, axis=1), "confidence": tf.reduce_max(scores, axis=1)}

    shutil.rmtree(folder, ignore_errors=True)
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", serve, [tf.TensorSpec([None, 8, 8], name="image")])
    archive.write_out(str(folder), verbose=False)


def record_answers(folder: Path) -> None:
    """Keeps TensorFlow's answers for the sample drawings, which the tests compare with."""
    serve = tf.saved_model.load(str(folder)).signatures["serving_default"]
    answers = {}
    for drawing in sorted(HERE.glob("*.csv")):
        image = np.loadtxt(drawing, np.float32, delimiter=",")[np.newaxis]
        outputs = sorted(serve(image=image).items())
        answers[drawing.name] = {name: value.numpy().item() for name, value in outputs}
    (HERE / "answers.json").write_text(json.dumps(answers, indent=2) + "\n")


def main() -> None:
    keras.utils.set_random_seed(0)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.images))
    images, labels = digits.images[order].astype(np.float32), digits.target[order]

    model = network()
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(*with_shifted_copies(images[HELD_OUT:], labels[HELD_OUT:]), epochs=15, verbose=0)
    right = np.sum(np.argmax(model(images[:HELD_OUT]), axis=1) == labels[:HELD_OUT])
    print(f"{right} of {HELD_OUT} held-out images are read correctly ({right / HELD_OUT:.1%})")

    # A fresh copy leaves the optimizer's state out of the export.
    trained = network()
    trained.set_weights(model.get_weights())
    export(trained, HERE / "model")
    record_answers(HERE / "model")


if __name__ == "__main__":
    main()
