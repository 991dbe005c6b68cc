import pickle
import subprocess
import sys

import numpy as np
import pytest

import sfumato
from sfumato.errors import InputError
from sfumato.registry.lookup import find

PACKAGED = """
import sfumato

@sfumato.register("packaged")
class Packaged:
    def fit(self, X, y): ...
    def sample(self, X, n_samples): ...
"""


def test_list_runs_no_plugin_and_imports_nothing_heavy(work):
    work.write("loud.py", f"raise SystemExit('it ran')\n{PACKAGED}")
    program = (
        "import sys; from sfumato.cli import main; main(standalone_mode=False);"
        "assert not {'numpy', 'torch', 'pandas'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", program, "list", "--workdir", work.path]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(text in listing for text in ("packaged", "least squares", "alias wcps", "ngboost", "yacht"))


def test_an_alias_finds_its_method():
    assert find("wcps").name == "wcrps-e"


def test_an_entry_point_is_a_method_versioned_by_its_file(tmp_path, monkeypatch):
    (tmp_path / "their_package.py").write_text(PACKAGED)
    info = tmp_path / "their_package-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: their-package\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[sfumato.methods]\npackaged = their_package:Packaged\n")
    monkeypatch.syspath_prepend(tmp_path)
    version = find("packaged").version
    assert "their_package" in sys.modules
    assert find("packaged").load().__name__ == "Packaged"  # its decorator has run, and is no duplicate
    (tmp_path / "their_package.py").write_text(PACKAGED + "# edited")
    assert find("packaged").version != version


def test_a_class_registered_in_a_program_is_found():
    @sfumato.register("here")
    class Here:
        def fit(self, X, y):
            X[:] = 0
            self.y = y

        def sample(self, X, n_samples):
            return np.full((len(X), n_samples), self.y.mean())

    method, X = find("here").create({}), np.ones((2, 5, 1))
    method.fit(X, np.arange(10.0).reshape(2, 5), [1, 2])
    assert [method.predict(split, X[0]).mean()[0] for split in (0, 1)] == pytest.approx([2, 7])
    assert X.all()


def test_a_file_belongs_to_its_workdir_alone(work, tmp_path):
    find("linear", work.path).load()
    with pytest.raises(InputError, match="unknown method 'linear'"):
        find("linear", tmp_path)


def test_an_entry_travels_without_its_file(work):
    sent = pickle.dumps(find("linear", work.path))
    (work.methods / "linear.py").unlink()
    assert pickle.loads(sent).resolve({"spread": 2}) == {"spread": 2}


@pytest.mark.parametrize("name", ["linear", "mdn", "wcps"])
def test_a_duplicate_name_is_refused_and_harms_no_other(work, name):
    work.add_linear(name, file="copy.py")
    with pytest.raises(InputError, match=rf"duplicate method name '{name}'.*copy\.py"):
        find(name, work.path)
    assert find("wcrps", work.path).builtin
    assert "DUPLICATE" in work.cli("list").stdout


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library" + PACKAGED, r"No module named 'absent_library' \(bad.py, line 1\)"),
        (PACKAGED + "def (", r"SyntaxError.*line 8"),
        (PACKAGED + "raise SystemExit(3)", "SystemExit: 3"),
        (PACKAGED.replace("sample", "predict"), r"needs sample\(X, n_samples\)"),
    ],
)
def test_a_broken_file_is_explained(work, source, cause):
    work.write("bad.py", source)
    with pytest.raises(InputError, match=f"packaged.*{cause}"):
        find("packaged", work.path).load()
    assert find("linear", work.path).resolve({}) == {"spread": 1.0}
