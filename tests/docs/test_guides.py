"""The guides' code, the shipped example and the two all-in-one commands."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from sfumato.benchmarks import runner
from sfumato.datasets.suite import read_suite
from sfumato.registry.lookup import find

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.usefixtures("inline")


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_own_method_guide(work):
    for code in code_blocks("own-method.md", "python"):
        work.write(re.match(r"# methods/(\S+)", code)[1], code)
    [commands] = code_blocks("own-method.md", "sh")
    for command in commands.replace("yacht", "diabetes --splits 0-1").splitlines():
        printed = work.cli(*shlex.split(command)[1:]).stdout
    assert "neighbours=5" in printed
    work.cli("check", "my-ridge")
    work.run("my-ridge", "--set", "penalty=1")
    assert "my-ridge[penalty=1.0]" in set(work.results()["method"])


def test_the_forest_example(work):
    shutil.copy(ROOT / "methods/my_forest.py", work.methods)
    assert "keeps the contract" in work.cli("check", "my-forest", "--set", "trees=30").stdout


def test_the_network_example_trains_its_splits_together(work):
    shutil.copy(ROOT / "methods/my_network.py", work.methods)
    assert find("my-network", work.path).batched
    assert "keeps the contract" in work.cli("check", "my-network", "--set", "max_epochs=40").stdout


def test_the_suite_example(work):
    path = work.path / "tuned.toml"
    path.write_text(code_blocks("running.md", "toml")[0])
    assert read_suite(path).settings("mdn", "yacht") == {"width": 100, "components": 10}


def test_the_demo_scores_the_true_density_and_draws_it(work):
    printed = work.cli("demo", "--method", "linear,marginal").stdout
    assert all(text in printed for text in ("true density", "diabetes", "bimodal", "NLL", "CRPS"))
    with Image.open(work.path / "demo/densities.png") as image:
        assert image.width > 1000
    assert not (work.path / "results").exists()


def test_reproduce_runs_the_table_then_the_figures_then_wcrps_plus(work, monkeypatch):
    steps = []
    monkeypatch.setattr(runner, "run", lambda cells, *_: steps.append(cells[0].cell.method) or 0)
    monkeypatch.setattr("sfumato.benchmarks.experiments.runner.run_all", lambda *_: steps.append("figures"))
    monkeypatch.setattr("sfumato.report.render.write_report", lambda _: steps.append("report"))
    work.cli("reproduce", "--method", "wcrps-plus,mdn", "--dataset", "diabetes", "--figures")
    assert steps == ["mdn", "report", "figures", "report", "wcrps-plus", "report"]


def test_reproduce_writes_the_report_and_resumes(work):
    arguments = ("reproduce", "--method", "linear", "--dataset", "diabetes", "--splits", "0-1")
    work.cli(*arguments)
    assert "linear" in (work.path / "report/README.md").read_text()
    assert "0 splits to run" in work.cli(*arguments).stderr


def test_the_code_on_the_scoring_page_runs():
    exec("\n".join(code_blocks("scoring.md", "python")), {})


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_from_a_model_to_a_one_page_pdf(work):
    work.write("my_quantiles.py", *code_blocks("from-model-to-paper.md", "python"))
    [commands] = code_blocks("from-model-to-paper.md", "sh")
    commands = commands.replace("boston,energy,yacht", "diabetes,bimodal").replace(
        "--seed", "--splits 0-1 --set max_epochs=3 --seed"
    )
    for command in commands.replace(
        "'ensembles,mdn,", "'ensembles[max_epochs=3],mdn[max_epochs=3],"
    ).splitlines():
        program, *arguments = shlex.split(command)
        if program == "sfumato":
            printed = work.cli(*arguments).stdout
        else:
            log = subprocess.check_output(
                [program, *arguments], cwd=work.path, stdin=subprocess.DEVNULL, text=True
            )
    assert all(text in log.replace("\n", "") for text in ("(1 page", "ranks.pdf", "time.pdf"))
    assert "Overfull" not in log
    assert "Ours" in (work.path / "report/results.tex").read_text()
    assert "lakshminarayanan" in printed
