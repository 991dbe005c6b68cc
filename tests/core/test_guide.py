import re
from pathlib import Path


def test_the_code_on_the_scoring_page_runs():
    page = (Path(__file__).parents[2] / "docs" / "scoring.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 3
    exec("\n".join(blocks), {})
