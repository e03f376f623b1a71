"""`metricspec rank`, and the board that `compare` and `audit` share with it."""

import json
import re

import mlflow
import pytest
from commands import cli
from evaluations import log_model
from servers import free_port
from sklearn.linear_model import LogisticRegression
from spec_helpers import write
from tracked import BETTER_BY_SPEC, SPEC, list_all_runs, make_scores, new_store

import mlflow_metricspec as ms

TABLE = (
    make_scores(0.5)
    .rename(columns={"score": "<b>weak"})
    .assign(good=make_scores(2, 2)["score"], fine=make_scores(2, 3)["score"])
)
NAMES = ["<b>weak", "good", "fine"]


@pytest.fixture
def client(tmp_path):
    with new_store(tmp_path) as client:
        TABLE.to_csv("data.csv", index=False)
        write(tmp_path, json.dumps(SPEC | {"artifacts": ["roc"]}))
        yield client


def rank(*arguments):
    return cli("rank", "spec.yaml", "data.csv", *arguments)


def rank_in_python(spec=SPEC, by=None):
    return ms.rank({name: ms.compute(spec, TABLE, columns={"score": name}) for name in NAMES}, by)


def test_rank_logs_a_run_for_each_model_and_audit_agrees_with_it(client, monkeypatch):
    monkeypatch.setenv("MLFLOW_RUN_ID", client.create_run("0").info.run_id)
    done = rank(*NAMES, "--experiment", "choice", "--format", "json", "--by", "f2")
    board, wanted = json.loads(done.stdout), rank_in_python(by="f2").to_dict()
    assert (done.exit_code, len(board["tied"])) == (0, 2)
    run_ids = [entry.pop("run_id") for entry in board["entries"]]
    assert board == {
        **wanted,
        "entries": [{key: value for key, value in entry.items() if key != "run_id"} for entry in wanted["entries"]],
    }
    assert [client.get_run(run_id).info.run_name for run_id in run_ids] == [entry["name"] for entry in board["entries"]]
    audited = json.loads(cli("audit", "spec.yaml", "--experiment", "choice", "--by", "f2", "--format", "json").stdout)
    assert [(run["run_id"], run["tied_with_best"]) for run in audited["runs"]] == list(
        zip(run_ids, [None, True, False], strict=True)
    )
    assert ms.rank(run_ids, by="f2").best == f"{board['best']} ({run_ids[0][:8]})"


def test_rank_prints_the_board_and_writes_the_page(client, tmp_path):
    best, tied = rank_in_python().tied
    sentence = f"{best} has the best roc_auc, but {tied} cannot be told from it."
    done = rank(*NAMES, "--no-log", "--output", "board.html")
    assert done.stdout.rstrip().endswith(sentence) and list_all_runs(client) == []
    page = (tmp_path / "board.html").read_text()
    assert re.findall(r'<section id="(\w+)"', page)[:3] == ["board", "gates", "metrics"]
    assert sentence in page and "<b>weak" not in page
    assert "| &lt;b&gt;weak |" in rank(*NAMES, "--no-log", "--format", "markdown").stdout


def test_rank_accepts_model_uris_and_columns_of_predicted_labels(client, tmp_path):
    table = TABLE.assign(target=TABLE["target"].map(["no", "yes"].__getitem__))
    table["rule"] = (table["fine"] > 0.5).map({False: "no", True: "yes"})
    table.to_csv("data.csv", index=False)
    write(tmp_path, "task: binary\npositive_label: yes\nmetrics: [f1]\nartifacts: []")
    uri = log_model(mlflow.sklearn, LogisticRegression().fit(table[["<b>weak"]], table["target"])).model_uri
    entries = json.loads(rank(uri, "rule", "column:fine", "--no-log", "--format", "json").stdout)["entries"]
    assert [(entry["name"], entry["rank"]) for entry in entries] == [("rule", 1), ("column:fine", 1), (uri, 3)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["good", "fien"], "no column 'fien'.*Did you mean 'fine'"),
        (["good", "good"], "named again"),
        (["good", "target"], "is the target"),
        (["good", "region"], "region: Scores are needed"),
        (["good", "models:/absent/1"], "models:/absent/1: Cannot load"),
        (["good", "fine", "--by", "auc"], "no metric 'auc' to rank by"),
    ],
)
def test_rank_logs_nothing_if_a_model_or_the_metric_is_faulty(client, arguments, words):
    done = rank(*arguments)
    assert (done.exit_code, list_all_runs(client)) == (2, [])
    assert re.search(words, done.stderr)


def test_rank_names_a_faulty_cell_among_the_scores(client):
    TABLE.assign(good=TABLE["good"].astype(object).where(TABLE.index != 5, "0.5x")).to_csv("data.csv", index=False)
    assert re.search("good: .*'0.5x' at line 7", rank("good", "fine").stderr)


def test_rank_keeps_every_result_for_later_if_the_server_is_dead(client, tmp_path):
    store = mlflow.get_tracking_uri()
    done = rank(*NAMES, "--experiment", "later", "--tracking-uri", f"http://127.0.0.1:{free_port()}")
    folders = re.findall(r"metricspec log (\S+)", done.stderr)
    assert (done.exit_code, len(set(folders))) == (4, 3)
    assert [cli("log", folder, "--tracking-uri", store).exit_code for folder in folders] == [0, 0, 0]
    assert sorted(mlflow.search_runs(experiment_names=["later"])["tags.mlflow.runName"]) == sorted(NAMES)


def test_compare_leads_with_the_board_and_keeps_its_verdict_and_json(client, tmp_path):
    results = [ms.evaluate(BETTER_BY_SPEC, TABLE, columns={"score": name}, run_name=name) for name in NAMES]
    run_ids = [result.run_id for result in results]
    done = cli("compare", *run_ids, "--format", "json")
    assert done.exit_code == 1
    assert json.loads(done.stdout) == [ms.compare(run_ids[0], other).to_dict() for other in run_ids[1:]]
    page, best = (tmp_path / "metricspec-comparison.html").read_text(), rank_in_python().best
    assert re.search(rf'<section id="board">\s*<h2>{best} \(\w{{8}}\) has the best roc_auc', page)
    assert page.index('id="board"') < page.index('id="verdict"') and "candidate" not in page.lower()
    for output_format in ("table", "markdown"):
        assert "has the best roc_auc" in cli("compare", *run_ids, "--format", output_format).stdout


def test_compare_still_judges_runs_that_cannot_be_ranked(client, tmp_path):
    for name, metrics in zip("abc", (["f1", "mcc"], ["f1"], ["mcc"]), strict=True):
        ms.compute({"task": "binary", "metrics": metrics, "artifacts": []}, make_scores()).save(f"{name}.json")
    done = cli("compare", "a.json", "b.json", "c.json")
    assert done.exit_code == 0 and "The runs are not ranked. c.json has no metric 'f1'" in done.stderr
    assert "a.json (no. 3)" in cli("compare", "a.json", "b.json", "a.json").stdout
