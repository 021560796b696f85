"""A search with Optuna, which needs `pip install optuna`. Trials are chosen on validation scores alone.

python optuna_search.py --trials 20 dataset=mutag protocol=holdout trainer.max_epochs=30
"""

import argparse
from pathlib import Path

import optuna

import holder
from holder.runs.scores import sign


def search(overrides: list[str], trials: int, out: Path) -> holder.Model:
    """The best trial's model. Run it again with more `trials`, and it goes on from the database in `out`."""

    def objective(trial: optuna.Trial) -> float:
        model = holder.train(
            *overrides,
            lr=trial.suggest_float("lr", 3e-4, 1e-2, log=True),
            depth=trial.suggest_int("depth", 2, 5),
            run_dir=str(out / f"trial{trial.number}"),
        )
        return sign(model.result["metric"]) * model.result["validation"]  # an error counts as negative

    out.mkdir(parents=True, exist_ok=True)
    storage = f"sqlite:///{out / 'optuna.db'}"
    study = optuna.create_study(study_name="holder", storage=storage, direction="maximize", load_if_exists=True)
    study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))
    study.optimize(objective, n_trials=trials - len(study.trials))
    return holder.load(out / f"trial{study.best_trial.number}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="as for `holder train`")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--out", type=Path, default=Path("outputs/optuna"))
    best = search(**vars(parser.parse_args()))
    print(f"Best on validation: {best.run_dir}, with a test {best.result['metric']} of {best.result['mean']:.4f}")
