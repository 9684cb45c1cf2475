"""Patient-specific detection on CHB-MIT, in the figures that Shoeb and Guttag (2010) give.

python pipelines/chbmit_patient_specific.py CHBMIT OUT
"""

import argparse
from pathlib import Path

import eegclf

CONFIG = Path(__file__).parents[1] / "configs" / "chbmit-patient-specific.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chbmit", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--jobs", type=int, help="cores to use; by default all")
    arguments = parser.parse_args()

    experiment = eegclf.Experiment.load(CONFIG).replace(data=arguments.chbmit)
    results = eegclf.run(experiment, out=arguments.out, jobs=arguments.jobs, notify=print)
    print(f"Report: {arguments.out / 'report.html'}")

    patients = results.patients
    columns = ["patient", "seizures", "detected", "latency_s", "false_alarms_per_day", "hours"]
    print(patients[columns].round(1).to_string(index=False, na_rep=""))
    print(
        f"Detected {patients['detected'].sum():.0f} of {patients['seizures'].sum():.0f} seizures."
    )
    if len(latencies := results.seizures["latency_s"].dropna()):
        print(f"Median latency: {latencies.median():.1f} s.")
    if len(timed := patients.dropna(subset="false_alarms_per_day")):
        rate, hours = timed["false_alarms_per_day"].median(), timed["hours"].sum()
        print(f"The median patient has {rate:.1f} false alarms a day ({hours:.1f} h in all).")


if __name__ == "__main__":
    main()
