"""Evaluate a method of one's own, train it on all of the data, and detect with its model file.

python pipelines/own_methods/run.py DATA NEW OUT
"""

import argparse
from pathlib import Path

import eegclf
from eegclf.experiments import train_experiment

STUDY = Path(__file__).with_name("study.toml")
OWN_CLASSES = ["methods.TeagerEnergy", "methods.NearestGaussian"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled EEG")
    parser.add_argument("new", type=Path, help="recordings to find seizures in")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()

    experiment = eegclf.Experiment.load(STUDY).replace(data=arguments.data)
    results = eegclf.run(experiment, out=arguments.out / "results", notify=print)
    columns = ["model", "patients", "auc", "auc_low", "auc_high"]
    print(results.summary[columns].round(3).to_string(index=False))

    model_file = arguments.out / "teager.eegclf"
    train_experiment(experiment, "teager").save(model_file)
    out = arguments.out / "detection"
    found = eegclf.detect(arguments.new, model_file, trust=OWN_CLASSES, out=out, overwrite=True)
    print(found.alarms[["file", "start", "end", "strength"]].round(2).to_string(index=False))


if __name__ == "__main__":
    main()
