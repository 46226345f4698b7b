"""Telling a faulty engine by its noise, with a Transformer."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.metrics import ConfusionMatrixDisplay
from study import Study, timed

import skts

study = Study("forda", __doc__)

X_train, y_train = skts.datasets.load_ucr(study.file("forda", "FordA_TRAIN.tsv.gz"))
X_test, y_test = skts.datasets.load_ucr(study.file("forda", "FordA_TEST.tsv.gz"))

# Attention between all 500 steps at these sizes is slow on a CPU, so this stops after four
# updates. Without max_steps it trains as the tutorial does.
tutorial = skts.TransformerClassifier(
    patch_size=1,
    n_blocks=4,
    n_heads=4,
    head_size=256,
    ff_dim=4,
    dropout=0.25,
    mlp_units=128,
    mlp_dropout=0.4,
    learning_rate=1e-4,
    learning_rate_schedule="constant",
    batch_size=64,
    epochs=150,
    max_steps=4,
    early_stopping=True,
    validation_fraction=0.2,
    patience=10,
    random_state=0,
)
MODELS = {
    "commonest class": DummyClassifier(),
    "tutorial, 4 updates": tutorial,
    "defaults": skts.TransformerClassifier(random_state=0),
}
rows = {}
for name, model in MODELS.items():
    _, seconds = timed(model.fit, X_train, y_train)
    rows[name] = {"accuracy": model.score(X_test, y_test), "fit (s)": seconds}
study.report(pd.DataFrame(rows).T)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
skts.plotting.plot_loss(MODELS["defaults"], ax=left)
ConfusionMatrixDisplay.from_estimator(
    MODELS["defaults"], X_test, y_test, cmap="Blues", colorbar=False, ax=right
)
study.save(figure, "result")
